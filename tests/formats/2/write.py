"""Wrote the model and the scores in this folder. Once the format is released, never write them again."""

import json
from pathlib import Path

import polars as pl

import rarefind
from rarefind.simulate import simulated_payments

HERE = Path(__file__).parent

if __name__ == "__main__":
    payments = simulated_payments(8_000)
    small = {"features.vocabulary": 300, "features.crosses": 2, "sampling.rows": 1_000}
    model = rarefind.Classifier(layers=[8, 8], folds=2, epochs=10, gamma=1, settings=small)
    model.fit(payments.drop("label"), payments["label"]).save(HERE / "model.rarefind")

    fresh = simulated_payments(2_000, seed=1)
    rows = fresh.group_by("label", maintain_order=True).head(15).drop("label")
    odd = rows.tail(2).with_columns(
        merchant=pl.lit("new"), amount=None, memo=pl.Series(["ＵＲＧＥＮＴ gift 至急!", ""])
    )
    rows = pl.concat([rows, odd]).with_columns(pl.col("time").dt.to_string("%F %T"))
    expected = {
        "labels": model.classes_.tolist(),
        "threshold": model.threshold_,
        "columns": model.columns_,
        "rows": rows.to_dict(as_series=False),
        "probabilities": model.predict_proba(rows).tolist(),
        "predictions": model.predict(rows).tolist(),
    }
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items()]
    (HERE / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
