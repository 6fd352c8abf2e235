from inspect import signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from rarefind.cli import options
from rarefind.cli.options import FREE, option
from rarefind.cli.train import train


def demo(
    rows: Annotated[int, Option(min=2_000, max=10_000_000, metavar="N", help="How many payments.")] = 40_000,
    out: Annotated[Path | None, option("FOLDER", "Where its files go.", None, show_default=FREE)] = None,
    seed: options.Seed = 0,
    lang: options.Lang = "en",
    as_json: options.Json = False,
) -> None:
    """Simulate some payments, train on them and show the result. Nothing is downloaded.

    \b
    Example:
      rarefind demo
    """
    from rarefind.cli.console import say
    from rarefind.cli.outputs import free_name
    from rarefind.errors import RarefindError
    from rarefind.io.write import write_table
    from rarefind.simulate import simulated_payments

    folder = out or free_name("rarefind-demo", "")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RarefindError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    data, model = folder / "simulated_payments.csv", folder / "model.rarefind"
    write_table([simulated_payments(rows, seed)], data)
    say(f"These {rows:,} payments are simulated, so the figures say nothing about real fraud.")
    say(f"Running: rarefind train {data} --target label --out {model}")
    given: dict[str, Any] = {name: parameter.default for name, parameter in signature(train).parameters.items()}
    given |= {"data": str(data), "target": "label", "out": model, "seed": seed, "lang": lang, "as_json": as_json}
    train(**given)
