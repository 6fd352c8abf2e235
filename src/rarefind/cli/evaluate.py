from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rarefind.cli import options
from rarefind.errors import RarefindError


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
    from rarefind.cli.console import conclude, working
    from rarefind.evaluation.evaluate import evaluate as evaluate_models
    from rarefind.io.open import open_table
    from rarefind.model.file import load_model
    from rarefind.report.results import results_page
    from rarefind.report.terminal import render_model_comparison
    from rarefind.results.base import write_page
    from rarefind.sampling.target import Target
    from rarefind.training.held_out import cells_of_mistakes

    if len(set(models)) < len(models):
        raise RarefindError("One model is named twice. Name each once.")
    out = out or options.free_name("evaluation", ".html", ".rarefind")
    options.check_output(out, [*models, data])
    fitted = {str(path): load_model(path) for path in models}
    first = fitted[str(models[0])]
    table = open_table(data, [first.task.target])
    target = Target(table.find(first.task.target), weight and table.find(weight))
    with working(cluster):
        summary = evaluate_models(fitted, table, target, base_rate, baseline, by)
        contents = cells_of_mistakes(first, table, summary.mistakes) if show_rows else None
    write_page(results_page(summary, lang, contents), out)
    conclude(summary, render_model_comparison(summary), as_json, f"Wrote the report to {out}.", report=out)
