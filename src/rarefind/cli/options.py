"""Options that several commands share, and checks on the paths that they name."""

import os
from collections.abc import Iterable
from importlib import import_module
from itertools import count
from pathlib import Path
from threading import Thread
from typing import Annotated, Any

from typer import Argument, Option

from rarefind.errors import RarefindError
from rarefind.goal import FORMS, Goal
from rarefind.notes import check_language
from rarefind.task import Task

SET_BY_JAX = ("TF_CPP_MIN_LOG_LEVEL", "TPU_SKIP_MDS_QUERY")

Data = Annotated[
    str, Argument(metavar="DATA", help="A CSV, TSV, Parquet, Excel or JSON Lines file, a folder, a glob, or -.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file, from train.")]
TargetColumn = Annotated[str, Option("--target", metavar="COL", help="The column of labels.")]
Use = Annotated[list[str] | None, Option(metavar="COL", help="Learn from this column only. Repeat for more.")]
Drop = Annotated[list[str] | None, Option(metavar="COL", help="Leave this column out. Repeat for more.")]
Keep = Annotated[list[str] | None, Option(metavar="COL", help="Use this column, though it looks like a leak or an id.")]
Types = Annotated[
    list[str] | None,
    Option("--type", metavar="COL=KIND", help="Read a column as a number, category, text or date."),
]
Positive = Annotated[str | None, Option(metavar="LABEL", help="The label to look for, of two. [default: the rarer]")]
Time = Annotated[str | None, Option(metavar="COL", help="Train on the earliest rows and judge on the latest.")]
Group = Annotated[str | None, Option(metavar="COL", help="Keep rows with the same value on one side of each split.")]
Weight = Annotated[str | None, Option(metavar="COL", help="How many rows each row stands for.")]
BaseRate = Annotated[float | None, Option(metavar="P", help="The true share of rare rows, if DATA was down-sampled.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one of the recipe's settings.")
]
Effort = Annotated[str, Option(metavar="quick|normal|best", help="Trade time for quality.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same model.")]
Device = Annotated[str, Option(metavar="auto|cpu|gpu", help="Where to train.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS|local", help="Spread the work over a Ray cluster, one file of DATA per task.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]
Page = Annotated[Path | None, Option("--report", "--out", metavar="PAGE", help="The HTML page. [default: a free name]")]
Lang = Annotated[str, Option(metavar="en|ja", callback=check_language, help="The language of the HTML page.")]
ShowRows = Annotated[bool, Option("--show-rows", help="Put the contents of the likely wrong labels on the page.")]
GOAL_HELP = f"{FORMS}."


def task_of(earlier: Task, threshold: str | None, types: Types, **given: Any) -> Task:
    """`earlier`, with the options that were given."""
    return earlier.updated(goal=Goal.parse(threshold) if threshold else None, types=_parse_types(types), **given)


def _parse_types(assignments: list[str] | None) -> dict[str, str]:
    for assignment in assignments or []:
        if "=" not in assignment:
            raise RarefindError(f"Write --type as COLUMN=KIND, such as postcode=category, not {assignment!r}.")
    return {name: kind.strip().lower() for name, _, kind in (each.rpartition("=") for each in assignments or [])}


def free_name(stem: str, *suffixes: str) -> Path:
    """A path with the first suffix, such that no file has its stem and any of the suffixes."""
    stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(Path(one + suffixes[0]) for one in stems if not any(Path(one + end).exists() for end in suffixes))


def check_output(path: Path, inputs: Iterable[str | Path | None]) -> None:
    """Before the work, not after it: the folder must exist, and an output must never replace an input."""
    if path.is_dir() or not path.resolve().parent.is_dir():
        raise RarefindError(
            f"Cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}."
        )
    if path.exists() and any(other and Path(other).exists() and path.samefile(other) for other in inputs):
        raise RarefindError(f"{path} is one of this command's inputs. Choose another name for the output.")


def load_jax_meanwhile() -> None:
    """Importing JAX takes as long as reading a large file, and the reader leaves the interpreter free."""
    # JAX would add these as it loads, and adding one while Polars reads the environment crashes the process.
    for name in SET_BY_JAX:
        os.environ.setdefault(name, "1")
    Thread(target=import_module, args=["rarefind.engine.ensemble"]).start()
