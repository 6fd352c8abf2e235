from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit

from rarefind.cli import options
from rarefind.cli.groups import ranking, reading, replaying, taking
from rarefind.cli.options import Text, Texts, option
from rarefind.errors import RarefindError

NOT_MET = 3
BESIDE = "Comparing"


@taking(ranking, replaying, reading)
def evaluate(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Later models are compared with the first.")],
    data: options.Data,
    baseline: Annotated[Texts, option("COL", "Today's rule score, to compare the models with.", BESIDE)] = None,
    by: Annotated[Texts, option("COL[:week]", "Figures for each value, or day, week or month.", BESIDE)] = None,
    require: Annotated[Text, option("gain=0.01", "Exit with 3 unless each later model gains so much.", BESIDE)] = None,
    target: options.TargetColumn = None,
    blank_is: options.BlankIs = None,
    weight: options.Weight = None,
    base_rate: options.BaseRate = None,
    time: options.Time = None,
    label_delay: options.LabelDelay = None,
    label_time: options.LabelTime = None,
    as_of: options.AsOf = None,
    id: options.Id = None,
    allow: options.Allow = None,
    out: options.PagePath = None,
    lang: options.Lang = "en",
    show_rows: options.ShowRows = False,
    **given: Any,
) -> None:
    """Evaluate models on a labelled file, each at its stored threshold.

    \b
    Examples:
      rarefind evaluate fraud.rarefind march.csv --by country --by time:week
      rarefind evaluate old.rarefind new.rarefind march.csv --baseline rule_score --require gain=0.01
    """
    from rarefind.cli import console, inputs, outputs
    from rarefind.evaluation.evaluate import evaluate as evaluate_models
    from rarefind.evaluation.request import Request, parse_requirement, task_for
    from rarefind.model.file import load_model
    from rarefind.report.results import results_page
    from rarefind.report.terminal import render_model_comparison
    from rarefind.results.base import write_page
    from rarefind.training.held_out import cells_of_mistakes

    roles = {"target": target, "blank_is": blank_is, "weight": weight, "base_rate": base_rate, "time": time, "id": id}
    changes = options.task_changes(roles | {"label_delay": label_delay, "label_time": label_time})
    given |= {"models": models, "data": data}
    if len(set(models)) < len(models):
        raise RarefindError("One model is named twice. Name each once.")
    out = out or outputs.free_name("evaluation", ".html", ".rarefind")
    outputs.check_output(out, inputs.files_of(given))
    fitted = {_short_name(path, models): load_model(path) for path in models}
    first, queue, least_gain = next(iter(fitted.values())), inputs.queue_of(given), parse_requirement(require)
    with console.working(given["cluster"]):
        table = inputs.table_for(given, list(fitted.values()), first.task.updated(**changes))
        request = Request(
            task_for(list(fitted.values()), table, **changes),
            as_of=as_of,
            baselines=baseline or (),
            by=by or (),
            queue=queue,
            least_gain=least_gain,
            allow=allow or (),
        )
        summary = evaluate_models(fitted, table, request)
        contents = cells_of_mistakes(first, table, summary.mistakes) if show_rows else None
    write_page(results_page(summary, lang, contents, model_file=models[0].name), out)
    console.conclude(
        summary, render_model_comparison(summary), given["as_json"], f"Wrote the report to {out}.", report=out
    )
    if summary.requirement_met is False:
        raise Exit(NOT_MET)


def _short_name(path: Path, among: list[Path]) -> str:
    """With only as many folders as tell it from the others, since pages get shared."""
    others = [other.parts for other in among if other != path]
    depth = next(n for n in range(1, 1_000) if all(parts[-n:] != path.parts[-n:] for parts in others))
    return "/".join(path.parts[-depth:])
