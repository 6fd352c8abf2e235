import json

import numpy as np
import pytest
from made_up import logistic_rows
from sklearn.model_selection import GridSearchCV

from rarefind import Classifier, RarefindError
from rarefind.recipe import load_recipe, parse_setting, preset_names

X, Y, _ = logistic_rows(2_500, strength=3)


def test_the_presets_hold_the_classic_settings():
    plain, weighted, focal = (load_recipe(f"fraud-{name}") for name in ("plain", "weighted", "focal"))
    assert (plain.layers, plain.batch_size, plain.epochs, plain.split.validation) == ((10, 20, 10), 1000, 3, 0.2)
    assert (plain.stopping.patience, plain.plateau.patience, plain.plateau.floor) == (5, 5, 1e-5)
    assert focal == plain.with_settings({"about": focal.about, "loss.gamma": 2})
    extras = {"loss.class_weight": 20, "stopping.patience": 0, "plateau.patience": 0}
    assert weighted == plain.with_settings({"about": weighted.about} | extras)

    text, dropout = load_recipe("text-plain"), load_recipe("text-dropout")
    assert (text.layers, text.batch_size, text.epochs, text.features.vocabulary) == ((64, 64), 512, 20, 10_000)
    assert dropout == text.with_settings({"about": dropout.about, "dropout": 0.5})
    for recipe, optimizer in ((plain, "adam"), (text, "rmsprop")):
        assert (recipe.optimizer.name, recipe.optimizer.rate, recipe.activation) == (optimizer, 0.001, "relu")
        assert (recipe.split.folds, recipe.steps_per_epoch, recipe.initializer) == (1, "all", "glorot")
        assert not any((recipe.sampling.rows, recipe.features.relations, recipe.dropout, recipe.loss.gamma))


@pytest.mark.parametrize("name", preset_names())
def test_a_printed_recipe_reads_back_the_same(cli, tmp_path, name):
    assert name in cli("recipes").out
    (tmp_path / "mine.toml").write_text(cli("recipes", name).out)
    assert load_recipe(tmp_path / "mine.toml") == load_recipe(name)


@pytest.mark.parametrize(
    "assignment, message",
    [
        ("dropuot=0.1", "no setting 'dropuot'. Did you mean 'dropout'"),
        ("gamma=2", "Did you mean 'loss.gamma'"),
        ("loss=2", "no setting 'loss'"),
        ("dropout=1.5", "dropout cannot be 1.5: .*less than 1"),
        ("dropout=nan", "dropout cannot be nan"),
        ("layers=[8,0]", "layers cannot be"),
        ("optimizer.name=adan", "optimizer.name cannot be 'adan': .*'adam'"),
        ("loss.class_weight={a=-1}", "loss.class_weight cannot be"),
        ("dropout", "key=value"),
    ],
)
def test_a_wrong_setting_is_named(assignment, message):
    with pytest.raises(RarefindError, match=message):
        load_recipe().with_settings(dict([parse_setting(assignment)]))


@pytest.mark.parametrize(
    "text, message", [("dropout = = 1", "Cannot read.*mine.toml"), ("[loss]\ngama = 1", "'loss.gama'.*'loss.gamma'")]
)
def test_a_wrong_file_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(RarefindError, match=message):
        load_recipe(tmp_path / "mine.toml")


def test_set_overrides_a_file_and_predict_marks_right_rows(cli, tmp_path):
    X.with_columns(y=Y).write_csv(tmp_path / "rows.csv")
    (tmp_path / "mine.toml").write_text(load_recipe("fraud-plain").with_settings({"epochs": 9}).to_toml())
    command = ["train", "rows.csv", "--target", "y", "--out", "model.rarefind", "--recipe"]
    summary = json.loads(cli(*command, "mine.toml", "--set", "epochs=2", "--json").out)
    assert len(summary["history"]) == 2 and summary["exercise"]
    header, *rows = (line.split(",") for line in cli("predict", "model.rarefind", "rows.csv").out.splitlines())
    predicted, correct = ([row[header.index(name)] for row in rows] for name in ("prediction", "correct"))
    assert [cell == "true" for cell in correct] == (np.array(predicted, int) == Y).tolist()
    wrong = cli(*command, "fraud-focl")
    assert wrong.status == 1 and "Did you mean 'fraud-focal'" in wrong.err


def test_a_grid_search_reaches_the_settings():
    grid = {"learning_rate": [1e-9, 0.05]}
    search = GridSearchCV(Classifier("fraud-plain", epochs=10), grid, cv=2, scoring="neg_log_loss").fit(X, Y)
    assert (
        search.best_params_ == {"learning_rate": 0.05} == {"learning_rate": search.best_estimator_.history_[0]["rate"]}
    )


def test_the_tweets_presets_overfit_as_published(shared, cli):
    def last_epoch(recipe):
        options = ["--target", "airline_sentiment", "--use", "text", "--recipe", recipe, "--json"]
        return json.loads(cli("train", shared / "data" / "Tweets.csv", *options).out)["history"][19]

    plain, dropout = last_epoch("text-plain"), last_epoch("text-dropout")
    assert plain["accuracy"] > 0.98 and plain["val_loss"] > 0.9
    assert dropout["val_loss"] < 0.8 * plain["val_loss"]
