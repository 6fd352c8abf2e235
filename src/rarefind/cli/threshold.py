from dataclasses import replace
from glob import escape
from pathlib import Path
from typing import Annotated

from typer import Argument

from rarefind.cli import options
from rarefind.cli.options import FILES, FREE, option
from rarefind.goal import Goal
from rarefind.notes import check_language


def threshold(
    model: options.ModelFile,
    goal: Annotated[str, Argument(metavar="GOAL", help=options.GOAL_HELP)],
    out: Annotated[
        Path | None, option("MODEL", "The new model file, which may be MODEL.", FILES, show_default=FREE)
    ] = None,
    lang: Annotated[
        str | None, option("en|ja", "The language of the HTML page.", FILES, show_default="as at training")
    ] = None,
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
    from rarefind.report.results import cells_on_page, results_page
    from rarefind.report.terminal import render_evaluation
    from rarefind.training.threshold import with_goal

    changed = with_goal(load_model(model), Goal.parse(goal))
    lang = check_language(lang or changed.provenance.lang)
    changed = replace(changed, provenance=replace(changed.provenance, lang=lang))
    out = out or free_name(str(model.with_suffix("")), ".rarefind", ".html", model.suffix)
    report = report_path(out, [] if out.resolve() == model.resolve() else [model])
    summary = changed.provenance.report
    # A model never holds the cells that --show-rows shows, so they can only come from its earlier page.
    earlier = [model.with_suffix(".html"), *model.parent.glob(f"{escape(model.stem)}-report*.html")]
    pages = "".join(path.read_text("utf-8", "replace") for path in earlier if path.is_file())
    page = results_page(summary, lang, cells_on_page(pages, summary), model_file=out.name)
    save_with_report(to_bytes(changed), out, page, report)
    message = f"Saved the model with its new threshold as {out}, and its report as {report}."
    conclude(summary, render_evaluation(summary), as_json, message, model=out, report=report)
