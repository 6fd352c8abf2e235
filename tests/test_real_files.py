"""Files as other people saved them train with only a target, and can then be scored."""

import json

import pytest

FILES = [
    "algerian_forest_fires.csv",
    "bank_personal_loan.xlsx",
    "car_insurance_claims.csv",
    "churn_ru.csv",
    "qnli.tsv",
    "sms_spam.csv",
    "store_reviews_tr.csv",
    "telco_churn.csv",
]


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_trains_as_its_catalog_says(cli, shared, name):
    catalog = {entry["file"]: entry for entry in json.loads((shared / "files/catalog.json").read_text("utf-8"))}
    entry, path = catalog[name], shared / "files" / name
    ran = cli("train", path, "--target", entry["target"], "--json", "--set", "epochs=1")
    assert ran.status == 0, ran.err
    summary = json.loads(ran.out)
    assert (summary["rows"], summary["classes"]) == (entry["rows"], entry["classes"])
    leaks = {check["column"] for check in summary["checks"] if check["code"] == "leak"}
    assert {column for column in entry["numeric"] if summary["columns"][column] != "number"} <= leaks
    scored = json.loads(cli("predict", "model.rarefind", path, "--out", "scores.csv", "--json").out)
    assert (scored["rows"], scored["unreadable"]) == (entry["rows"], {})
