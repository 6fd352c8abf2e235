"""Whether a new model may replace the old one."""

import json

from made_up import logistic_rows

from rarefind import Classifier


def rows(count, seed):
    X, y, _ = logistic_rows(count, seed=seed)
    return X.with_columns(y=y)


def test_only_a_real_gain_on_fresh_rows_meets_the_requirement(cli):
    rows(2_000, 0).write_csv("train.csv")
    rows(150_000, 1).write_parquet("fresh.parquet")
    for name, options in {"weak": {"use": ["a"]}, "old": {}, "reseeded": {"random_state": 1}}.items():
        Classifier(epochs=10, **options).fit("train.csv", "y").save(name)

    def promoted(*files):
        done = cli("evaluate", *files, "--require=gain=0.01", "--json")
        return done.status, json.loads(done.out)["differences"][0]["verdict"]

    assert promoted("weak", "old", "fresh.parquet") == (0, "better")
    assert promoted("old", "weak", "fresh.parquet") == (3, "worse")
    assert promoted("old", "reseeded", "fresh.parquet") == (3, "unclear")
    assert promoted("weak", "old", "train.csv") == (3, "unclear")
