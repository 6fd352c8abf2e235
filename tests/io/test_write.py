import polars as pl
import pytest

from rarefind.errors import RarefindError
from rarefind.io.write import write_table

BATCH = pl.DataFrame({"id": ["a,b", None], "p": [0.25, -1.5]})
READERS = {
    "csv": pl.read_csv,
    "TSV": lambda path: pl.read_csv(path, separator="\t"),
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
    risky, safe = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1"], ["-12.5", "+3", "-1e-05", "a=b"]
    write_table([pl.DataFrame({"=name": risky + safe})], None)
    assert capsys.readouterr().out.splitlines() == ["'=name", *(f"'{cell}" for cell in risky), *safe]


def test_a_suffix_that_would_mislead_is_refused(tmp_path):
    with pytest.raises(RarefindError, match="name a .csv"):
        write_table([BATCH], tmp_path / "scores.xlsx")
