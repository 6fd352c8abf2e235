from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rarefind.cli import options


def evaluate(
    models: Annotated[
        list[Path], Argument(metavar="MODEL...", help="Model files. Later ones are set against the first.")
    ],
    data: options.Data,
    baseline: Annotated[
        str | None, Option(metavar="COL", help="Today's rule score, higher for likelier, to set the models against.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COL", help="Also give the figures for each value of this column.")
    ] = None,
    weight: options.Weight = None,
    base_rate: options.BaseRate = None,
    out: options.Page = None,
    lang: options.Lang = "en",
    show_rows: options.ShowRows = False,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Judge models on a labelled file, each at its stored threshold.

    \b
    Examples:
      rarefind evaluate fraud.rarefind march.csv
      rarefind evaluate old.rarefind new.rarefind march.csv --baseline rule_score --by country
    """
    from rarefind.cli.console import progress_bar, say, show
    from rarefind.cli.spread import workers_at
    from rarefind.data.table import open_table
    from rarefind.data.target import Target
    from rarefind.errors import RarefindError
    from rarefind.model.file import load_model
    from rarefind.pipeline.evaluate import assess
    from rarefind.pipeline.held_out import cells_of_mistakes
    from rarefind.report.html import write_page
    from rarefind.report.results import results_page
    from rarefind.report.summary import to_json
    from rarefind.report.terminal import render_assessment
    from rarefind.report.wording import check_language

    check_language(lang)
    if len(set(models)) < len(models):
        raise RarefindError("One model is named twice. Name each once.")
    out = out or options.free_name("evaluation", ".html", ".rarefind")
    options.check_output(out, [*models, data])
    fitted = {str(path): load_model(path) for path in models}
    first = fitted[str(models[0])]
    table = open_table(data, [first.target])
    target = Target(table.find(first.target), weight and table.find(weight))
    with workers_at(cluster) as workers, progress_bar() as progress:
        progress("Scoring", 0, None)
        summary = assess(fitted, table, target, base_rate, baseline, by, workers.over(table))
        contents = cells_of_mistakes(first, table, summary.mistakes) if show_rows else None
    write_page(results_page(summary, lang, contents), out)
    if as_json:
        print(to_json(summary, report=str(out)))
    else:
        show(render_assessment(summary))
        say(f"Wrote the report to {out}.")
