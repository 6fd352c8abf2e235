"""Wrote `more/` at commit 2fe2e18: models of other shapes, and all that they then gave. Never write them again."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import rarefind

HERE = Path(__file__).with_name("more")
SMALL = ["--set=layers=[4]", "--set=split.folds=2", "--set=epochs=3", "--set=features.vocabulary=100"]
SMALL += ["--set=features.crosses=1", "--set=sampling.rows=300"]
ROLES = ["--weight=seen", "--base-rate=0.001", "--time=time", "--group=payment_id", "--drop=country"]
MODELS = {
    "roles": ["--target=label", "--threshold=precision=1", *ROLES, *SMALL],
    "classes": ["--target=kind", "--use=amount", "--use=balance", "--threshold=precision=0.57", *SMALL],
    "classic": ["--target=label", "--use=memo", "--recipe=text-dropout", "--set=layers=[4]", "--set=epochs=2"],
}


def run(*words):
    return subprocess.run([sys.executable, "-m", "rarefind", *map(str, words)], capture_output=True, text=True).stdout


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        run("demo", "--rows=4000", "--out", folder)
        data, rows = Path(folder, "simulated_payments.csv"), HERE / "rows.csv"
        payments = pl.read_csv(data).with_columns(seen=pl.int_range(pl.len()) % 3 + 1, status=pl.col("label") + "!")
        payments[:2_500].write_csv(data)
        payments[2_500:2_560].write_csv(rows)
        for name, options in MODELS.items():
            model = Path(folder, f"{name}.rarefind")
            summary = json.loads(run("train", data, *options, "--out", model, "--json"))
            drift = json.loads(run("drift", model, rows, "--out", Path(folder, "drift.html"), "--json"))
            (HERE / model.name).write_bytes(model.read_bytes())
            loaded, new = rarefind.load(model), pl.read_csv(rows)
            expected = {
                "probabilities": loaded.predict_proba(new).tolist(),
                "predictions": loaded.predict(new).tolist(),
                "reasons": [list(map(asdict, reasons)) for reasons in loaded.explain(new[:5])],
                "summary": {key: value for key, value in summary.items() if key not in ("model", "report")},
                "drift": {key: value for key, value in drift.items() if key not in ("data", "report")},
            }
            (HERE / f"{name}.json").write_text(json.dumps(expected) + "\n")
