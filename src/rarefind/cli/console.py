"""Results go to standard output, and everything else to standard error, so that a pipe gets only results."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as Bar

from rarefind.pipeline.job import Progress
from rarefind.report.terminal import plain


def show(result: RenderableType) -> None:
    Console(highlight=False).print(result)


def say(message: str, style: str = "") -> None:
    Console(stderr=True, highlight=False).print(plain(message, style), soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    console = Console(stderr=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
    with Bar(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=None)

        def update(stage: str, done: int, total: int | None) -> None:
            bar.tasks[0].total = total
            count = f" {done:,} of {total:,}" if total else f" {done:,}" if done else ""
            bar.update(task, description=stage + count, completed=done)

        yield update
