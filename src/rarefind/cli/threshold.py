from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rarefind.cli import options


def threshold(
    model: options.ModelFile,
    goal: Annotated[str, Argument(metavar="GOAL", help=options.GOAL_HELP)],
    out: Annotated[
        Path | None, Option(metavar="MODEL", help="The new model file, which may be MODEL. [default: a free name]")
    ] = None,
    lang: options.Lang = "en",
    as_json: options.Json = False,
) -> None:
    """Give a saved model another threshold goal, with no retraining.

    \b
    Examples:
      rarefind threshold fraud.rarefind precision=0.9 --out fraud.rarefind
      rarefind threshold fraud.rarefind cost=amount,5
    """
    from rarefind.cli.console import say, show
    from rarefind.cli.outputs import report_path, save_with_report
    from rarefind.decide.goal import Goal
    from rarefind.model.file import load_model
    from rarefind.pipeline.threshold import with_goal
    from rarefind.report.results import results_page
    from rarefind.report.summary import Training, to_json
    from rarefind.report.terminal import render_evaluation

    changed = with_goal(load_model(model), Goal.parse(goal))
    out = out or options.free_name(str(model.with_suffix("")), ".rarefind", ".html", model.suffix)
    report = report_path(out, [] if out.resolve() == model.resolve() else [model])
    summary = Training.stored(changed.summary)
    save_with_report(changed, out, results_page(summary, lang), report)
    if as_json:
        print(to_json(summary, model=str(out), report=str(report)))
    else:
        show(render_evaluation(summary))
        say(f"Saved the model with its new threshold as {out}, and its report as {report}.")
