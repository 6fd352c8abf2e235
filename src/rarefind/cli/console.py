"""Results go to standard output, and everything else to standard error, so that a pipe gets only results."""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType
from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from rarefind.cluster import connect
from rarefind.progress import listening
from rarefind.report.terminal import plain
from rarefind.results.base import Result


def show(result: RenderableType) -> None:
    Console(highlight=False).print(result)


def print_json(summary: Mapping[str, Any]) -> None:
    """Escaped where the console's code page could not hold every character."""
    print(json.dumps(summary, ensure_ascii=str(sys.stdout.encoding).lower() != "utf-8", allow_nan=False, indent=2))


def say(message: str, style: str = "") -> None:
    Console(stderr=True, highlight=False).print(plain(message, style), soft_wrap=True)


@contextmanager
def working(cluster: str | None = None) -> Iterator[None]:
    """Around a job: a progress bar, and the cluster to run on. A local cluster forks, so enter before any thread."""
    console = Console(stderr=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    bar = Bar(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    task = bar.add_task("Working", total=None)

    def update(stage: str, done: int, total: int | None) -> None:
        bar.tasks[0].total = total
        count = f" {done:,} of {total:,}" if total else f" {done:,}" if done else ""
        bar.update(task, description=stage + count, completed=done)

    with nullcontext() if cluster is None else connect(cluster), bar, listening(update):
        yield


def conclude(result: Result, rendered: RenderableType, as_json: bool, message: str, **paths: Path) -> None:
    """The result as JSON with the paths that were written, or else for a person, with a closing message."""
    if as_json:
        print_json(asdict(result) | {key: str(path) for key, path in paths.items()})
    else:
        show(rendered)
        for line in message.split("\n"):
            say(line)
