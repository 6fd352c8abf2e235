from typing import Annotated

from typer import Exit, Option

from rarefind.cli import options

# Apart from 1 for an error and 2 for bad usage.
DRIFTED = 3


def drift(
    model: options.ModelFile,
    data: options.Data,
    ignore: Annotated[
        list[str] | None, Option(metavar="COL", help="Do not judge this column. Repeat for more.")
    ] = None,
    report: options.Page = None,
    lang: options.Lang = "en",
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Compare a file with the model's training rows, with no labels. The exit status is 3 if it has drifted.

    \b
    Example:
      rarefind drift fraud.rarefind last-week.csv --report drift.html
    """
    from rarefind.cli.console import conclude, working
    from rarefind.drift.check import check_drift
    from rarefind.io.open import open_table
    from rarefind.model.file import load_model
    from rarefind.report.drift import render_drift

    report = report or options.free_name(f"{model.stem}-drift", ".html", ".rarefind")
    options.check_output(report, [model, data])
    fitted = load_model(model)
    table = open_table(data, [column.name for column in fitted.inputs])
    with working(cluster):
        summary = check_drift(fitted, table, ignore or ())
    summary.report(report, lang=lang)
    conclude(summary, render_drift(summary), as_json, f"Wrote the page {report}.", report=report)
    if summary.drifted:
        raise Exit(DRIFTED)
