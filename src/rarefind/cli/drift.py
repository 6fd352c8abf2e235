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
    from rarefind.cli.console import progress_bar, say, show
    from rarefind.cli.spread import workers_at
    from rarefind.data.table import open_table
    from rarefind.model.file import load_model
    from rarefind.pipeline.drift import check_drift
    from rarefind.report.drift import drift_page, render_drift
    from rarefind.report.html import write_page
    from rarefind.report.summary import to_json
    from rarefind.report.wording import check_language

    check_language(lang)
    report = report or options.free_name(f"{model.stem}-drift", ".html", ".rarefind")
    options.check_output(report, [model, data])
    fitted = load_model(model)
    table = open_table(data, [column.name for column in fitted.inputs])
    with workers_at(cluster) as workers, progress_bar() as progress:
        progress("Comparing", 0, None)
        summary = check_drift(fitted, table, ignore or (), workers.over(table))
    write_page(drift_page(summary, lang), report)
    if as_json:
        print(to_json(summary, report=str(report)))
    else:
        show(render_drift(summary))
        say(f"Wrote the page {report}.")
    if summary.drifted:
        raise Exit(DRIFTED)
