import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from rarefind.toolkit import focal_loss

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"


@pytest.fixture
def example(monkeypatch):
    """Runs an example as a script, and gives its variables."""
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr(sys, "argv", ["example"])
    return lambda name: runpy.run_path(str(EXAMPLES / f"{name}.py"))


def test_three_model_styles_give_the_same_outputs(example):
    found = example("three_model_styles")
    for outputs in (found["before"], found["after"]):
        for style in ("bare weights", "class"):
            np.testing.assert_allclose(outputs[style], outputs["list"], atol=1e-5)
    assert np.abs(found["after"]["list"] - found["before"]["list"]).max() > 0.1


def test_five_training_styles_all_learn_and_weights_buy_recall(example):
    found = example("five_training_styles")
    evaluate, rows = found["toolkit"].evaluate, found["validation"]
    assert len(found["models"]) == 5
    assert all(
        evaluate(model, *rows)["loss"] < evaluate(found["start"], *rows)["loss"] / 2
        for model in found["models"].values()
    )
    assert found["recalls"]["fit, weights 1 and 20"] > found["recalls"]["fit, cross-entropy"]


def test_dropout_slows_overfitting(example):
    plain, dropout = (result.history[-1] for result in example("dropout")["results"].values())
    assert plain["accuracy"] > 0.98
    assert dropout["val_loss"] < plain["val_loss"] and dropout["loss"] > plain["loss"]


def test_a_keras_model_comes_out_trained(example):
    found = example("keras_model")
    (x, y), history = found["validation"], found["result"].history
    assert history[-1]["val_loss"] < history[0]["val_loss"]
    assert focal_loss(np.asarray(found["network"](x)), y).mean() == pytest.approx(history[-1]["val_loss"], rel=1e-4)


def test_the_examples_import_only_public_names():
    code = "".join(path.read_text("utf-8") for path in EXAMPLES.glob("*.*"))
    assert set(re.findall(r"(?:from|import) (rarefind[\w.]*)", code)) == {"rarefind", "rarefind.toolkit"}


def test_the_notebooks_hand_written_loop_prints_the_loss_that_it_trains_on():
    outputs = (EXAMPLES / "fraud.ipynb").read_text("utf-8")
    losses = [float(loss) for loss in re.findall(r"(?:batches|then training) (\d\.\d+)", outputs)]
    assert len(losses) == 6 and losses == sorted(losses, reverse=True)


def test_the_toolkit_page_runs():
    variables = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "toolkit.md").read_text("utf-8"), re.DOTALL):
        exec(code, variables)
    assert variables["result"].history[-1]["val_accuracy"] > 0.9


@pytest.mark.parametrize("name, printed", [("fraud", "as in the exercise"), ("tweets", "least validation loss")])
def test_notebooks_run_from_clean(name, printed, monkeypatch, tmp_path):
    import nbformat
    from nbclient import NotebookClient

    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", as_version=4)
    saved = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert printed in saved and "image/png" in saved and len(saved) < 150_000
    assert not re.search(r"stderr|site-packages|/(home|tmp|Users)/", saved)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": str(EXAMPLES)}}).execute()
    outputs = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert printed in outputs and "image/png" in outputs
