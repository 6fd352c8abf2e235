"""Where a command may write. A model and its report are named alike, and are written together or not at all."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import polars as pl

from rarefind.atomic import replacing
from rarefind.cli.console import print_json, say
from rarefind.errors import RarefindError
from rarefind.io.sources import is_input
from rarefind.io.table import Table
from rarefind.io.write import check_format, write_table
from rarefind.notes import Note

OUR_MARK = '<p class="brand">rarefind</p>'


def report_path(model: Path, inputs: Iterable[str | Path | None], others: Iterable[Path | None] = ()) -> Path:
    """The report's place beside the model, once it is clear that every output can be written."""
    inputs = list(inputs)
    check_output(model, inputs)
    report = model.with_suffix(".html")
    if report.is_file() and OUR_MARK not in report.read_text("utf-8", "replace"):
        report = free_name(f"{model.with_suffix('')}-report", ".html")
    outputs = [path for path in (model, report, *others) if path]
    for path in outputs[1:]:
        check_output(path, inputs)
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise RarefindError(f"Each output needs a name of its own, and they would be {', '.join(map(str, outputs))}.")
    return report


def save_with_report(model: bytes, path: Path, page: str, report: Path) -> None:
    with replacing(path) as model_scratch:
        model_scratch.write_bytes(model)
        with replacing(report) as report_scratch:
            report_scratch.write_text(page, "utf-8")


def free_name(stem: str, *suffixes: str) -> Path:
    """A path with the first suffix, such that no file has its stem and any of the suffixes."""
    stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(Path(name + suffixes[0]) for name in stems if not any(Path(name + end).exists() for end in suffixes))


def check_output(path: Path, inputs: Iterable[str | Path | None]) -> None:
    """Before the work, not after it: the folder must exist, and an output must never replace an input."""
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise RarefindError(
            f"Cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}."
        )
    if any(_is_among(path, other) for other in inputs if other):
        raise RarefindError(
            f"{path} is, or would become, one of this command's inputs. Choose another name for the output."
        )


def _is_among(path: Path, name: str | Path) -> bool:
    with suppress(RarefindError):  # A missing input is named when it is opened, in better words.
        return is_input(path, name)
    return False


def write_rows(
    batches: Iterable[pl.DataFrame], table: Table, out: Path | None, as_json: bool, notes: Sequence[Note] = ()
) -> None:
    """The rows, and then what there is to say of them."""
    rows = write_table(batches, out, changed := list[Note]())
    notes = [*table.notes, *notes, *changed]
    if as_json:
        print_json({"rows": rows, "out": str(out), "unreadable": table.unreadable, "notes": notes})
        return
    for note in notes:
        say(f"Note: {note}", "dim")
    if out:
        say(f"Wrote {rows:,} rows to {out}.")


def check_rows_output(out: Path | None, as_json: bool, inputs: Iterable[str | Path | None]) -> None:
    if out and str(out) != "-":
        check_output(out, inputs)
        check_format(out)
    elif as_json:
        raise RarefindError("With --json, standard output holds the summary, so name a file for the rows with --out.")
