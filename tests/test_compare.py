import json
import pickle
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from made_up import logistic_rows

from rarefind import RarefindError
from rarefind.engine.clock import timed
from rarefind.io.open import table_of
from rarefind.metrics.intervals import Interval
from rarefind.parallel import mapping_with
from rarefind.recipe import load_recipe
from rarefind.report.comparison import comparison_page
from rarefind.results.evaluation import Difference
from rarefind.task import Task
from rarefind.training.compare import compare, over_seeds, run_recipe
from rarefind.training.job import Job
from rarefind.training.train import train
from rarefind.training.variants import parse_sweeps, variants

X, Y, _ = logistic_rows(3_000, strength=3)
TABLE = X.with_columns(y=Y)
LEARNS = load_recipe("fraud-plain").with_settings({"optimizer.rate": 0.03, "epochs": 6})


def compared(recipes, seeds=1, table=TABLE, **job):
    return compare(table_of(table), Job(Task("y"), **job), recipes, seeds)


@pytest.fixture(scope="module")
def summary():
    recipes = {"<first>": LEARNS, "twin": LEARNS, "frozen": LEARNS.with_settings({"optimizer.rate": 1e-9})}
    return compared(recipes | {"longer": LEARNS.with_settings({"epochs": 7})}, seeds=5, seed=3)


@pytest.fixture
def file(tmp_path):
    TABLE.write_csv(tmp_path / "rows.csv")
    return tmp_path / "rows.csv"


def test_a_real_difference_is_told_from_noise(summary):
    first, twin, frozen, longer = summary.recipes
    assert first.difference is None
    assert (twin.difference.ap, twin.difference.verdict, twin.tuned) == (0, "unclear", first.tuned)
    assert frozen.difference.verdict == "worse"
    assert frozen.difference.ap == pytest.approx(frozen.tuned["ap"] - first.tuned["ap"])
    assert longer.difference.verdict == "unclear"


def test_each_run_is_what_train_gives_with_that_seed(summary):
    run = summary.recipes[0].runs[1]
    alone = train(table_of(TABLE), Job(Task("y"), LEARNS, seed=4)).model.provenance.report
    assert (run.seed, run.history) == (4, alone.history)
    assert (run.tuned["f1"], run.exercise["recall"]) == (alone.metrics.f1, alone.exercise.recall)
    assert run.argmax["ap"] == run.tuned["ap"] and run.argmax["f1"] < run.tuned["f1"]


@pytest.mark.parametrize("lang, words", [("en", "no more than noise"), ("ja", "誤差の範囲")])
def test_the_page_overlays_every_recipe_in_each_plot(summary, lang, words):
    page = comparison_page(summary, lang)
    assert words in page and "&lt;first&gt;" in page and "<first>" not in page
    assert (page.count("<figure"), page.count("<polyline")) == (4, 16)


def test_recipes_that_guess_or_barely_trained_get_a_check(summary):
    checks = {check.code: check.message for check in summary.checks}
    assert checks["no-better-than-base-rate"].values["names"] == "frozen"
    assert "twin (18), frozen (18), longer (21)" in checks["few-steps"]  # 2,400 rows, in batches of 1,000
    noise = TABLE.with_columns(y=np.random.default_rng(1).permutation(Y))
    patient = LEARNS.with_settings({"batch_size": 64})
    result = compared({"a": patient, "b": patient}, table=noise)
    assert [check.code for check in result.checks] == ["no-better-than-base-rate"]
    assert "so they are not ranked" in result.report()


def test_overfitting_and_the_last_epoch_are_told_beside_the_kept_one():
    rng = np.random.default_rng(0)
    wide = pl.concat([TABLE[:600], pl.DataFrame(rng.normal(size=(600, 30)))], how="horizontal")
    plain = LEARNS.with_settings({"layers": [32], "dropout": 0, "batch_size": 64, "epochs": 25, "stopping.patience": 0})
    result = compared({"plain": plain, "dropout": plain.with_settings({"dropout": 0.8})}, seeds=2, table=wide)
    first, dropout = result.recipes
    assert first.overfitting in ("stopped", "overfit") and max(run.best_epoch for run in first.runs) < 25
    assert dropout.last_epoch.loss == pytest.approx(dropout.exercise["log_loss"]) and dropout.last_epoch.lower_in == 2
    page = result.report()
    assert (
        re.search("plain overfits|Both overfit", page)
        and "at the kept epochs" in page
        and "lower in 2 of 2 seeds" in page
    )


def test_losses_on_different_scales_are_not_compared():
    plain = LEARNS.with_settings({"raw_figures": False})
    result = compared({"plain": plain, "twin": plain, "focal": plain.with_settings({"loss.gamma": 2})})
    assert result.recipes[1].last_epoch.loss == result.recipes[0].runs[0].history[-1]["val_loss"]
    assert result.recipes[2].last_epoch is None and "exercise" not in result.report()


def test_every_line_looks_different(summary):
    many = replace(summary, recipes=[replace(summary.recipes[1], name=str(place)) for place in range(30)])
    assert len(set(re.findall("<g (.*?)>", many.report()))) == 30


def test_seeds_that_disagree_make_a_difference_noise():
    def verdict(*gains):
        each = [Difference("b", "a", gain, Interval(gain - 0.001, gain + 0.001), "better") for gain in gains]
        return over_seeds(each, [np.arange(50)] * len(gains)).verdict

    assert [verdict(0.02, 0.021, 0.019), verdict(0.002, 0.05, 0.008)] == ["better", "unclear"]


def test_recipes_that_split_and_sample_differently_share_their_rows():
    seen = []

    def through_pickle(function, items):
        for item in items:
            result = pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(item)))
            seen.extend([result] if function is run_recipe else [])
            yield pickle.loads(pickle.dumps(result))

    folds = LEARNS.with_settings({"split.folds": 5, "sampling.rows": 500})
    with mapping_with(through_pickle):
        result = compared({"folds": folds, "hold-out": LEARNS})
    assert [len(outcome.positions) for outcome in seen] == [3_000, result.judged_rows]
    assert result.judged_rows == pytest.approx(600, abs=2)
    assert "sample differently" in result.notes[0] and "split differently" in result.notes[1]
    assert "レシピによって" in comparison_page(result, "ja")


def test_each_seed_draws_its_own_sample_and_leaks_are_set_aside():
    sampled = LEARNS.with_settings({"sampling.rows": 500})
    table = TABLE.with_columns(verdict=pl.Series(np.where(Y, "bad", "fine")))
    result = compared({"one": sampled, "other": sampled}, seeds=2, table=table)
    assert result.columns["verdict"] == "ignored" and result.checks[0].code == "leak"
    alone = train(table_of(table), Job(Task("y"), sampled, seed=1)).model.provenance.report
    assert result.recipes[1].runs[1].tuned["ap"] == alone.metrics.ap < 0.95


def test_compiling_is_timed_apart():
    import jax

    work = jax.jit(lambda x: jax.numpy.sort(x) + 0.123)
    (_, first, compiling), (_, _, again) = (timed(lambda: work(np.ones(7))) for _ in range(2))
    assert compiling > 0 == again and first >= 0


def test_sweeps_name_every_combination():
    assert list(variants([], parse_sweeps(["loss.gamma=0,0.5"]), {})) == ["loss.gamma=0", "loss.gamma=0.5"]
    assert list(variants(["default", "default"], {}, {})) == ["default", "default (2)"]
    recipes = variants(
        ["fraud-plain", "text-plain"], parse_sweeps(["layers=[8],[8,4]", "optimizer.name=adam,sgd"]), {"epochs": 2}
    )
    last = recipes["text-plain layers=[8,4] optimizer.name=sgd"]
    assert (len(recipes), last.layers, last.optimizer.name, last.epochs) == (8, (8, 4), "sgd", 2)


@pytest.mark.parametrize(
    "sweeps, message",
    [
        (["dropout"], "KEY=A,B"),
        (["dropout=0,2"], "dropout cannot be 2"),
        (["gamma=0,1"], "loss.gamma"),
        (["dropout=0", "dropout=0.1"], "varied twice"),
        (["sampling.rows=10,20"], "same rows"),
    ],
)
def test_a_bad_sweep_is_named(sweeps, message):
    with pytest.raises(RarefindError, match=message):
        variants([], parse_sweeps(sweeps), {})


def test_the_command_prints_json_or_a_verdict_and_keeps_earlier_pages(cli, file):
    arguments = ["compare", file, "--target", "y", "--recipe", "fraud-plain", "--vary", "epochs=1,2", "--seeds", 1]
    found = json.loads(cli(*arguments, "--json").out)
    assert [(entry["name"], len(entry["runs"][0]["history"])) for entry in found["recipes"]] == [
        ("epochs=1", 1),
        ("epochs=2", 2),
    ]
    shown = cli(*arguments)
    assert "95% interval" in shown.out and "With one seed" in shown.out
    assert sorted(path.name for path in file.parent.glob("*.html")) == ["comparison-2.html", found["report"]]


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--recipe", "fraud-plain"], "nothing to compare"),
        (["--vary", "epochs=1,2", "--lang", "fr"], "no language 'fr'"),
        (["--vary", "epochs=1,2", "--report", "rows.csv"], "inputs"),
        (["--recipe", "fraud-weighted", "--vary", "loss.alpha=0.2,0.8"], "In loss.alpha=0.2"),
    ],
)
def test_the_command_names_bad_input(cli, file, arguments, message):
    result = cli("compare", file, "--target", "y", *arguments)
    assert result.status == 1 and message in result.err
