import bz2
import gzip
import os
import signal
import subprocess
import sys

import polars as pl
import pytest

from rarefind.errors import RarefindError
from rarefind.io.sources import is_input
from rarefind.io.write import write_table

BATCH = pl.DataFrame({"id": ["a,b", None], "p": [0.25, -1.5]})
READERS = {
    "csv": pl.read_csv,
    "TSV": lambda path: pl.read_csv(path, separator="\t"),
    "csv.gz": lambda path: pl.read_csv(gzip.decompress(path.read_bytes())),
    "jsonl.bz2": lambda path: pl.read_ndjson(bz2.decompress(path.read_bytes())),
    "parquet": pl.read_parquet,
    "jsonl": pl.read_ndjson,
}


@pytest.mark.parametrize("suffix", READERS)
def test_batches_read_back_and_a_failure_leaves_the_earlier_file(tmp_path, suffix):
    def failing():
        yield BATCH
        raise RarefindError("bad row")

    path = tmp_path / f"scores.{suffix}"
    assert write_table([BATCH, BATCH], path) == 4
    with pytest.raises(RarefindError, match="bad row"):
        write_table(failing(), path)
    assert READERS[suffix](path).equals(pl.concat([BATCH, BATCH]))
    assert list(tmp_path.iterdir()) == [path]


def test_csv_text_does_not_run_as_a_formula_and_numbers_are_left_alone(capsys):
    risky, safe = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1"], ["-12.5", "+3", "-1e-05", "a=b", "-Nx3"]
    write_table([pl.DataFrame({"=name": risky + safe})], None, notes := [])
    assert capsys.readouterr().out.splitlines() == ["'=name", *(f"'{cell}" for cell in risky), *safe]
    assert [note.values for note in notes] == [{"count": 5, "column": "=name"}]


def test_a_formula_behind_another_separator_is_quoted(capsys):
    write_table([pl.DataFrame({"id": ["x;=1+1;"], "p": [0.5]})], None)
    assert capsys.readouterr().out.splitlines()[1] == '"x;=1+1;",0.5'


@pytest.mark.parametrize("name", ["scores.xlsx", "x.db", "x.csv.zst", "x.parquet.gz"])
def test_a_suffix_that_would_mislead_is_refused(tmp_path, name):
    with pytest.raises(RarefindError, match="name a .csv"):
        write_table([BATCH], tmp_path / name)


@pytest.mark.parametrize(
    ("output", "data", "clash"),
    [
        ("parts/a.csv", "parts/../parts/a.csv", True),
        ("parts/a.csv", "parts", True),
        ("parts/a.csv", "p*/*.csv", True),
        ("parts/a.csv", "-", True),
        ("parts/new.csv", "parts", True),
        ("parts/new.csv", "**/*.csv", True),
        ("parts/new.csv", "parts/a.csv", False),
        ("parts/new.csv", "-", False),
        ("parts/new.parquet", "parts/*.csv", False),
        ("parts/model.rarefind", "parts", False),
        ("new.csv", "parts/*.csv", False),
        ("new.csv", "parts", False),
    ],
)
def test_an_output_is_known_to_be_an_input(tmp_path, monkeypatch, output, data, clash):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()
    BATCH.write_csv("parts/a.csv")
    with (tmp_path / "parts/a.csv").open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        assert is_input(output, data) == clash


def started(folder, *lines, **streams):
    """A process in `folder`, which is its temporary folder too. `batches` never ends."""
    imports = [
        "import itertools, os, resource, signal, sys, polars as pl",
        "from rarefind.io.open import open_table",
        "from rarefind.io.write import write_table",
        "batches = itertools.repeat(pl.DataFrame({'n': range(50_000)}))",
    ]
    command = [sys.executable, "-B", "-c", "\n".join([*imports, *lines])]
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    return subprocess.Popen(command, cwd=folder, env=os.environ | {"TMPDIR": str(folder)}, text=True, **streams)


posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX limits and signals")


@posix
@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("write_table(batches, 'out.parquet')", "Cannot write out.parquet"),
        ("write_table(batches, None)", "Cannot write to standard output"),
        ("open_table('-')", "temporary folder"),
    ],
)
def test_a_full_disk_gets_a_message_and_leaves_nothing(tmp_path, call, message):
    with (tmp_path / "stdout").open("w") as stdout:
        process = started(tmp_path, "resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))", call, stdout=stdout)
        _, said = process.communicate("a,b\n" * 10_000, timeout=60)
    assert any(line.startswith("rarefind.errors.RarefindError") and message in line for line in said.splitlines())
    assert not [path for path in tmp_path.iterdir() if path.is_file() and path.name != "stdout"]


@posix
def test_a_closed_pipe_raises_pythons_own_error(tmp_path):
    with started(tmp_path, "try: write_table(batches, None)", "except BrokenPipeError: os._exit(7)") as process:
        process.stdout.close()
        assert process.wait(60) == 7


@posix
@pytest.mark.parametrize("blocked", [[], ["SIGTERM"]], ids=["any thread", "not the main thread"])
def test_a_signal_stops_the_writing_and_leaves_no_scratch_files(tmp_path, blocked):
    with started(
        tmp_path,
        "signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))",
        "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
        f"signal.pthread_sigmask(signal.SIG_BLOCK, [signal.Signals[name] for name in {blocked}])",
        "open_table('-')",
        "write_table((print(flush=True) or batch for batch in batches), 'out.parquet')",
    ) as process:
        process.stdin.write("a,b\n1,2\n")
        process.stdin.close()
        for _ in range(3):
            process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 7
    assert not [path for path in tmp_path.iterdir() if path.is_file()]
