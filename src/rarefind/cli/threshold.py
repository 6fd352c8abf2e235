from pathlib import Path
from typing import Annotated

from typer import Argument

from rarefind.cli import options
from rarefind.cli.options import FILES, FREE, option
from rarefind.goal import Goal


def threshold(
    model: options.ModelFile,
    goal: Annotated[str, Argument(metavar="GOAL", help=options.GOAL_HELP)],
    out: Annotated[
        Path | None, option("MODEL", "The new model file, which may be MODEL.", FILES, show_default=FREE)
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
    from rarefind.cli.console import conclude
    from rarefind.cli.outputs import free_name, report_path, save_with_report
    from rarefind.model.file import load_model, to_bytes
    from rarefind.report.terminal import render_evaluation
    from rarefind.training.threshold import with_goal

    changed = with_goal(load_model(model), Goal.parse(goal))
    out = out or free_name(str(model.with_suffix("")), ".rarefind", ".html", model.suffix)
    report = report_path(out, [] if out.resolve() == model.resolve() else [model])
    summary = changed.provenance.report
    save_with_report(to_bytes(changed), out, summary.report(lang=lang), report)
    message = f"Saved the model with its new threshold as {out}, and its report as {report}."
    conclude(summary, render_evaluation(summary), as_json, message, model=out, report=report)
