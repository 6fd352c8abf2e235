from typing import Annotated, Any

from typer import Exit

from rarefind.cli import options
from rarefind.cli.groups import reading, replaying, taking
from rarefind.cli.options import Texts, option

# Apart from 1 for an error and 2 for bad usage.
DRIFTED = 3


@taking(replaying, reading)
def drift(
    model: options.ModelFile,
    data: options.Data,
    ignore: Annotated[Texts, option("COL", "Do not compare this column. Repeat for more.", options.COLUMNS)] = None,
    report: options.PagePath = None,
    lang: options.Lang = "en",
    **given: Any,
) -> None:
    """Compare a file with the model's training rows, with no labels. The exit status is 3 if it has drifted.

    \b
    Example:
      rarefind drift fraud.rarefind last-week.csv --report drift.html
    """
    from rarefind.cli import console, inputs, outputs
    from rarefind.drift.check import check_drift
    from rarefind.model.file import load_model
    from rarefind.report.drift import render_drift

    given |= {"model": model, "data": data}
    report = report or outputs.free_name(f"{model.stem}-drift", ".html", ".rarefind")
    outputs.check_output(report, inputs.files_of(given))
    fitted = load_model(model)
    with console.working(given["cluster"]):
        summary = check_drift(fitted, inputs.table_for(given, [fitted]), ignore or ())
    summary.report(report, lang=lang)
    console.conclude(summary, render_drift(summary), given["as_json"], f"Wrote the page {report}.", report=report)
    if summary.drifted:
        raise Exit(DRIFTED)
