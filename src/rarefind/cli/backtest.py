from typing import Annotated, Any

from rarefind.cli import options
from rarefind.cli.groups import learning, reading, taking
from rarefind.cli.options import LOGS, option


@taking(learning, reading)
def backtest(
    data: options.Data,
    every: Annotated[str, option("30d|N", "How often to retrain.", LOGS)],
    like: options.Like = None,
    recipe: options.RecipeName = None,
    report: options.PagePath = None,
    lang: options.Lang = "en",
    **given: Any,
) -> None:
    """Retrain period by period on the labels known by then, and show how each period would have gone.

    \b
    Example:
      rarefind backtest payments.csv --like fraud.rarefind --every 30d
    """
    from rarefind.cli import console, inputs, outputs
    from rarefind.report.backtest import render_backtest
    from rarefind.training.backtest import backtest as run_backtest

    given |= {"data": data, "like": like, "recipe": recipe}
    report = report or outputs.free_name("backtest", ".html")
    outputs.check_output(report, inputs.files_of(given))
    table, job = inputs.job_of(given)
    with console.working(given["cluster"]):
        summary = run_backtest(table, job, every)
    summary.report(report, lang=lang)
    console.conclude(summary, render_backtest(summary), given["as_json"], f"The plots are in {report}.", report=report)
