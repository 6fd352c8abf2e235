"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import io
import os
import signal
import sys
from typing import Annotated

import typer

from rarefind.cli import (
    backtest,
    compare,
    demo,
    drift,
    evaluate,
    export,
    features,
    label,
    predict,
    recipes,
    serve,
    suggest,
    threshold,
    train,
)
from rarefind.cli.memory import tune_memory
from rarefind.errors import RarefindError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="rich")
for command in (
    demo.demo,
    train.train,
    predict.predict,
    evaluate.evaluate,
    suggest.suggest,
    label.label,
    backtest.backtest,
    compare.compare,
    threshold.threshold,
    features.features,
    export.export,
    serve.serve,
    drift.drift,
    recipes.recipes,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def rarefind(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Find the rare rows that matter, with a calibrated neural classifier.

    \b
    Examples:
      rarefind demo
      rarefind train payments.csv --target is_fraud --out fraud.rarefind
      rarefind predict fraud.rarefind new.csv --out scores.csv
    """
    if version:
        from importlib import metadata

        typer.echo(f"rarefind {metadata.version('rarefind')}")


def main() -> None:
    tune_memory()
    # As an exception, so that scratch files are removed on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="rarefind", windows_expand_args=False)  # Globs are ours to expand, as one table.
        finally:
            sys.stdout.flush()
    except (RarefindError, OSError) as error:
        try:
            sys.stdout.flush()
        except OSError:  # Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # Then the reader, such as `head`, has just had enough.
            from rarefind.cli.console import say

            say(f"Error: {error}", "red")
        sys.exit(1)
