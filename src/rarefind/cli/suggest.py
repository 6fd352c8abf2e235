from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from rarefind.cli import options
from rarefind.cli.groups import taking
from rarefind.cli.options import LABELS, option
from rarefind.errors import RarefindError

if TYPE_CHECKING:
    from rarefind.search.labels_file import LabelsFile
    from rarefind.search.pool import Pool

SEARCH = "The search"
PoolFile = Annotated[str, Argument(metavar="POOL", help="The rows to search: a file, a folder or a glob.")]


def searching(
    labels: Annotated[Path, option("FILE", "The labels so far, by id or row.", LABELS)] = Path("labels.csv"),
    positive: Annotated[options.Text, option("LABEL", "The label to look for.", LABELS)] = None,
    target: Annotated[str, option("COL", "The labels file's column of labels.", LABELS)] = "label",
    describe: Annotated[options.Text, option("TEXT", "A sentence like the texts to look for.", SEARCH)] = None,
    audit: Annotated[bool, option(None, "Draw rows by known chances, for honest figures.", SEARCH, "--audit")] = False,
    encoder: Annotated[options.Text, option("NAME", "A sentence encoder on Hugging Face.", SEARCH)] = None,
    seed: Annotated[int, option("N", "The same seed gives the same rows.", SEARCH, min=0)] = 0,
    use: options.Use = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    types: options.Types = None,
    id: options.Id = None,
    sheet: options.Sheet = None,
    encoding: options.TextEncoding = None,
) -> None:
    """What `suggest` and `label` share."""


def open_search(data: str, given: dict[str, Any]) -> "tuple[Pool, LabelsFile]":
    from rarefind.cli import console, outputs
    from rarefind.io.open import open_table
    from rarefind.search.labels_file import LabelsFile
    from rarefind.search.pool import open_pool
    from rarefind.task import Task

    outputs.check_output(given["labels"], [data])
    task = Task("label").updated(**options.task_changes(given))
    with console.working():
        table = open_table(data, task.use, sheet=given["sheet"], encoding=given["encoding"])
        pool = open_pool(table, task, given["encoder"] or "", (given["sheet"], given["encoding"]))
    file = LabelsFile.at(given["labels"], pool, task)
    for note in (*pool.notes, *file.answers.notes):
        console.say(f"Note: {note}", "dim")
    return pool, file


@taking(searching)
def suggest(
    data: PoolFile,
    count: Annotated[
        int | None, option("N", "How many rows. 0 only takes in the last batch.", SEARCH, min=0, show_default="20")
    ] = None,
    out: options.TablePath = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Write the next rows to label, from a few examples. Fill in their labels and run it again.

    \b
    Examples:
      rarefind suggest messages.csv --labels labels.csv --positive yes --out batch.csv
      rarefind suggest messages.csv --labels labels.csv --positive yes --audit --count 200 --out batch.csv
    """
    import polars as pl

    from rarefind.cli import console, outputs
    from rarefind.io.write import write_table
    from rarefind.search.answers import RARE
    from rarefind.search.batch import OWNER, with_batch
    from rarefind.search.suggest import next_batch

    outputs.check_rows_output(out, as_json, [data, given["labels"]])
    if out and out.resolve() == given["labels"].resolve():
        raise RarefindError("The batch and the labels need a file each. Choose another --out.")
    pool, before = open_search(data, given)
    file = with_batch(before, out) if out else before
    if taken := len(file.answers.labelled) - len(before.answers.labelled):
        file.save()
        console.say(f"Added {taken:,} labels from {out} to {file.name}.")
    rows = 0
    if count != 0:
        batch = next_batch(pool, file, count, given["audit"], given["describe"], given["seed"])
        rows = write_table([batch.with_columns(pl.lit(given["labels"].name).alias(OWNER))], out)
    answers = file.answers
    labelled, found = len(answers.labelled), int((answers.answer == RARE).sum())
    if as_json:
        console.print_json({"rows": rows, "out": str(out), "labelled": labelled, "found": found, "added": taken})
        return
    console.say(f"So far {found:,} of {labelled:,} labelled rows are {answers.rare!r}.")
    if rows and out:
        console.say(
            f"Wrote {rows:,} rows to {out}. Put {answers.rare} or {answers.common} in its column {file.label!r}, "
            "and run this again."
        )
    elif count != 0 and not rows:
        console.say("No rows are left to suggest.")
