from datetime import timedelta
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rarefind.cli import options
from rarefind.cli.options import FREE, option
from rarefind.cli.train import train
from rarefind.errors import RarefindError
from rarefind.task import Task


def demo(
    rows: Annotated[int, Option(min=2_000, max=10_000_000, metavar="N", help="How many payments.")] = 40_000,
    out: Annotated[Path | None, option("FOLDER", "Where its files go.", None, show_default=FREE)] = None,
    seed: options.Seed = 0,
    lang: options.Lang = "en",
    as_json: options.Json = False,
) -> None:
    """Simulate a log of card payments, train on it, and show what history adds. Nothing is downloaded.

    \b
    Example:
      rarefind demo
    """
    from rarefind.cli.console import say
    from rarefind.cli.outputs import free_name
    from rarefind.io.open import table_of
    from rarefind.io.write import write_table
    from rarefind.model.file import load_model
    from rarefind.simulate import simulated_log
    from rarefind.training.job import Job
    from rarefind.training.train import train as train_model

    folder = out or free_name("rarefind-demo", "")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RarefindError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    data, model = folder / "simulated_payments.csv", folder / "model.rarefind"
    log, whole = (simulated_log(rows * 5 // 4, seed, days=150, head=head) for head in (rows, None))
    write_table([log], data)
    write_table([whole.filter(whole["time"] > log["time"][-1] - timedelta(days=7))], folder / "simulated_later.csv")
    say(f"These {rows:,} payments are simulated, so the figures say nothing about real fraud.")
    say(f"Running: rarefind train {data} --target label --entity card --entity shop --label-delay 7d --out {model}")
    given: dict[str, Any] = {name: parameter.default for name, parameter in signature(train).parameters.items()}
    given |= {"data": str(data), "target": ["label"], "entities": ["card", "shop"], "label_delay": "7d"}
    given |= {"out": model, "seed": seed, "lang": lang, "as_json": as_json}
    train(**given)
    plain = train_model(table_of(log), Job(Task("label", label_delay="7d"), seed=seed)).model
    without, with_history = (each.provenance.report.metrics.ap or 0 for each in (plain, load_model(model)))
    say(f"What history adds: average precision is {with_history:.2f} with it, and {without:.2f} without.", "bold")
