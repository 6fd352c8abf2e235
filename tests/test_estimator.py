import subprocess
import sys

import numpy as np
import pytest
from made_up import logistic_rows
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_classifiers_train, parametrize_with_checks

import rarefind

EXCUSED = {
    "check_class_weight_classifiers": "calibration undoes class weights, so that probabilities stay true",
    "check_classifiers_train": "predict follows the tuned threshold, not the arg-max",
    "check_sample_weight_equivalence_on_dense_data": "weighted and repeated rows fall into different folds",
}


@parametrize_with_checks([rarefind.Classifier()], expected_failed_checks=lambda _: EXCUSED)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_argmax_check_passes_with_the_argmax_rule():
    check_classifiers_train("Classifier", rarefind.Classifier(threshold="argmax"))


def test_polars_pandas_and_numpy_give_one_model():
    import pandas as pd

    X, y, _ = logistic_rows(400)
    forms = [X, pd.DataFrame(X.to_dict(as_series=False)), X.to_numpy()]
    first, *others = (rarefind.Classifier(epochs=3).fit(form, y).predict_proba(form) for form in forms)
    for other in others:
        np.testing.assert_array_equal(first, other)


def test_a_list_of_texts_in_any_script():
    rng = np.random.default_rng(0)
    words = ["今日は", "天気が", "会社の", "電車で", "新しい", "昨日の", "予定を", "確認した"]
    y = rng.random(600) < 0.2
    texts = ["".join(rng.choice(words, 6)) + ("返金してほしい" if complaint else "ありがとう") for complaint in y]
    model = rarefind.Classifier().fit(texts, y)
    assert model.columns_ == {"text": "text"}
    assert model.predict(["すぐ返金してください", "本当にありがとう"]).tolist() == [True, False]


def test_pipeline_grid_search_and_cross_validation():
    X, y, _ = logistic_rows(600, rate=0.2, strength=3)
    pipeline = make_pipeline(StandardScaler(), rarefind.Classifier(epochs=5))
    assert cross_val_score(pipeline, X.to_numpy(), y, cv=2, scoring="roc_auc").min() > 0.85
    grid = {"learning_rate": [1e-9, 1e-2]}
    search = GridSearchCV(rarefind.Classifier(epochs=5), grid, cv=2, scoring="average_precision").fit(X, y)
    assert search.best_params_ == {"learning_rate": 1e-2}


PARALLEL = """
import multiprocessing
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from sklearn.model_selection import cross_val_score
import rarefind

if __name__ == "__main__":
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X[:, 0] > 1
    model = rarefind.Classifier(epochs=2).fit(X, y)
    serial = cross_val_score(model, X, y, cv=2, scoring="neg_log_loss")
    assert np.allclose(cross_val_score(model, X, y, cv=2, n_jobs=2, scoring="neg_log_loss"), serial)
    with multiprocessing.get_context("spawn").Pool(2) as processes, ThreadPoolExecutor(4) as threads:
        for pool in (processes, threads):
            assert np.allclose(np.vstack(list(pool.map(model.predict_proba, np.split(X, 4)))), model.predict_proba(X))
"""


def test_processes_and_threads_agree_with_a_serial_run(tmp_path):
    (tmp_path / "script.py").write_text(PARALLEL)
    subprocess.run([sys.executable, tmp_path / "script.py"], check=True, timeout=300)


@pytest.mark.parametrize(
    ("settings", "named"),
    [({"dropout": 1.5}, "dropout"), ({"settings": {"loss.gama": 1}}, "loss.gamma"), ({"effort": "fast"}, "quick")],
)
def test_a_wrong_setting_is_named(settings, named):
    X, y, _ = logistic_rows(100)
    with pytest.raises(rarefind.RarefindError, match=named):
        rarefind.Classifier(**settings).fit(X, y)
