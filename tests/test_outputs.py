"""A command never destroys what it did not write, and shares no paths."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from made_up import logistic_rows

QUICK = ["--target=y", "--effort=quick", "--set=epochs=2"]


@pytest.fixture
def trained(cli):
    X, y, _ = logistic_rows(600)
    Path("parts").mkdir()
    for name in ("a", "b"):
        X.with_columns(y=np.where(y, "苦情", "ok")).write_csv(f"parts/{name}.csv")
    Path("m.html").write_text("my own page")
    return cli("train", Path("parts").resolve(), *QUICK, "--out=m.rarefind", "--json")


def run(*words, **more):
    return subprocess.run([sys.executable, "-m", "rarefind", *words], stderr=subprocess.PIPE, text=True, **more)


def test_an_output_never_replaces_an_input_or_someone_elses_page(trained, cli):
    before = Path("parts/a.csv").read_text()
    for data in ("parts", "parts/*.csv"):
        assert "inputs" in cli("predict", "m.rarefind", data, "--out=parts/a.csv").err
    with Path("parts/a.csv").open() as stdin:
        assert run("predict", "m.rarefind", "-", "--out=parts/a.csv", stdin=stdin).returncode == 1
    assert Path("parts/a.csv").read_text() == before
    assert Path("m.html").read_text() == "my own page" and json.loads(trained.out)["report"] == "m-report.html"


def test_models_and_pages_hold_no_full_path(trained, cli, tmp_path):
    with Path("parts/b.csv").open("a") as file:
        file.write("a,b,c,y\n")
    cli("train", tmp_path / "parts", *QUICK, "--out=n.rarefind")
    cli("evaluate", tmp_path / "m.rarefind", tmp_path / "n.rarefind", tmp_path / "parts", "--out=e.html")
    cli("drift", tmp_path / "m.rarefind", tmp_path / "parts", "--out=d.html")
    for name in ("n.rarefind", "n.html", "e.html", "d.html"):
        assert tmp_path.name.encode() not in Path(name).read_bytes()


def test_a_bad_test_file_is_found_first_or_costs_no_model(trained, cli):
    Path("unlabelled.csv").write_text("a,b,c\n1,2,3\n")
    Path("strange.csv").write_text("a,b,c,y\n1,2,3,other\n")
    assert (
        "no column 'y'" in cli("train", "parts", *QUICK, "--test=unlabelled.csv", "--out=x").err
        and not Path("x").exists()
    )
    assert "could not test" in cli("train", "parts", *QUICK, "--test=strange.csv", "--out=x").err and Path("x").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_a_narrow_console_and_sigterm_end_cleanly(trained, tmp_path):
    with Path("/dev/full").open("w") as full:
        done = run("predict", "m.rarefind", "parts", stdout=full)
    assert done.returncode == 1 and "space" in done.stderr and "Traceback" not in done.stderr
    narrow = run(
        "evaluate",
        "m.rarefind",
        "parts",
        "--json",
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert json.loads(narrow.stdout)["rare"] == ["苦情"]

    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "rarefind", "predict", "m.rarefind", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=os.environ | {"TMPDIR": str(scratch)}) as waiting:
        waiting.stdin.write(b"1,2,3\n" * 500_000)  # More than a pipe holds, so the copying has begun when it returns.
        waiting.stdin.flush()
        assert any(scratch.glob("rarefind*"))
        waiting.terminate()
        waiting.stdin.close()  # Python only handles a signal that came between two reads once the second returns.
        assert waiting.wait() == 143 and not any(scratch.iterdir())
