from typing import Annotated

from typer import Option

from rarefind.cli import options
from rarefind.task import Task


def compare(
    data: options.Data,
    target: options.TargetColumn,
    recipe: Annotated[
        list[str] | None, Option(metavar="NAME|FILE", help="A preset or a TOML file. The first is the baseline.")
    ] = None,
    vary: Annotated[list[str] | None, Option(metavar="KEY=A,B", help="Try each of these values of a setting.")] = None,
    seeds: Annotated[int, Option(min=1, max=100, metavar="N", help="How many seeds to train each recipe with.")] = 3,
    report: options.Page = None,
    lang: options.Lang = "en",
    use: options.Use = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    types: options.Types = None,
    positive: options.Positive = None,
    threshold: Annotated[str, Option(metavar="GOAL", help=options.GOAL_HELP)] = "f1",
    time: options.Time = None,
    group: options.Group = None,
    weight: options.Weight = None,
    base_rate: options.BaseRate = None,
    settings: options.Settings = None,
    effort: options.Effort = "normal",
    seed: options.Seed = 0,
    device: options.Device = "auto",
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Train several recipes on the same rows and seeds, and say which differences are more than noise.

    \b
    Examples:
      rarefind compare payments.csv --target is_fraud --recipe fraud-plain --recipe fraud-focal
      rarefind compare payments.csv --target is_fraud --vary loss.gamma=0,1,2
    """
    from rarefind.cli.console import conclude, working
    from rarefind.io.open import open_table
    from rarefind.recipe import parse_setting
    from rarefind.report.comparison import render_comparison
    from rarefind.training.compare import compare as compare_recipes
    from rarefind.training.job import Job
    from rarefind.training.variants import parse_sweeps, variants

    recipes = variants(recipe or [], parse_sweeps(vary or []), dict(map(parse_setting, settings or [])), effort)
    roles = {"weight": weight, "time": time, "group": group, "use": use, "drop": drop, "keep": keep}
    task = options.task_of(Task(target), threshold, types, positive=positive, base_rate=base_rate, **roles)
    report = report or options.free_name("comparison", ".html")
    options.check_output(report, [data, *(recipe or [])])
    table = open_table(data, [target])
    with working(cluster):
        if cluster is None:
            options.load_jax_meanwhile()
        summary = compare_recipes(table, Job(task, seed=seed, device=device), recipes, seeds)
    summary.report(report, lang=lang)
    conclude(summary, render_comparison(summary), as_json, f"The curves are in {report}.", report=report)
