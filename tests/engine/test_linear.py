import subprocess
import sys

import numpy as np
import pytest
from made_up import logistic_rows
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import rarefind
from rarefind import Classifier, RarefindError
from rarefind.columns.parsing import parse
from rarefind.engine.logistic import fit_logistic


@pytest.mark.parametrize("classes", [2, 3])
def test_the_solver_agrees_with_scikit_learn(classes):
    rng = np.random.default_rng(0)
    x, y, weight = rng.normal(size=(80, 6)), rng.integers(classes, size=80), rng.uniform(0.2, 3, 80)
    matrix, bias = fit_logistic(x, y, weight, classes, penalty=4)
    expected = LogisticRegression(C=1 / 4, tol=1e-8).fit(x, y, weight).predict_proba(x)
    np.testing.assert_allclose(softmax(x @ matrix + bias, axis=1), expected, atol=2e-3)


def test_the_solver_needs_no_jax():
    code = "import sys, rarefind.engine.linear, rarefind.engine.logistic; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "rows, settings, linear",
    [
        (300, {"patience": 1}, True),
        (301, {"patience": 1}, False),
        (301, {"layers": []}, True),
        (300, {"epochs": 2}, False),
    ],
)
def test_few_rows_get_a_linear_model(rows, settings, linear):
    x, y, _ = logistic_rows(rows, rate=0.3, strength=3)
    model = Classifier(folds=2, **settings).fit(x, y)
    assert ("table.1.matrix" not in model.model_.scorer.members[0].weights) == linear
    assert model.metrics_["roc_auc"] > 0.8


@pytest.mark.parametrize("settings", [{"layers": []}, {"epochs": 4}])
def test_tags_are_validated_by_their_mean_average_precision(settings):
    x = np.random.default_rng(0).normal(size=(900, 3))
    model = Classifier(folds=1, **settings).fit(x, (x > [0, 0.5, 1]).astype(int))
    kept = model.history_[model.summary_["best_epoch"] - 1]
    assert kept["val_ap"] == pytest.approx(model.metrics_["ap"], abs=1e-3) and kept["val_ap"] > 0.9


def test_a_linear_model_has_no_focal_loss():
    with pytest.raises(RarefindError, match="no focal loss"):
        Classifier(layers=[], gamma=2).fit(*logistic_rows(100, rate=0.3)[:2])


def test_a_linear_model_of_every_kind_of_column_is_saved_and_exported(payments, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    rows, new = payments[:3000], payments[3000:3050]
    model = Classifier(layers=[], folds=1).fit(rows.drop("label"), rows["label"])
    assert model.metrics_["roc_auc"] > 0.75
    model.save(tmp_path / "model")
    rarefind.load(tmp_path / "model").to_onnx(tmp_path / "onnx")
    strings = {
        c.name: new[c.name].fill_null("").to_numpy() for c in model.model_.inputs if c.kind in ("category", "text")
    }
    found, _ = runtime.InferenceSession(tmp_path / "onnx").run(None, parse(new, model.model_.inputs) | strings)
    np.testing.assert_allclose(found, model.predict_proba(new), atol=1e-4)
