from typing import Annotated

from typer import Option

from rarefind.cli import options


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
    from rarefind.cli.console import progress_bar, say, show
    from rarefind.cli.spread import workers_at
    from rarefind.data.table import open_table
    from rarefind.data.target import Target
    from rarefind.decide.goal import Goal
    from rarefind.pipeline.compare import compare as compare_recipes
    from rarefind.pipeline.job import Job
    from rarefind.pipeline.variants import variants
    from rarefind.recipe import parse_setting
    from rarefind.report.comparison import comparison_page, render_comparison
    from rarefind.report.html import write_page
    from rarefind.report.summary import to_json
    from rarefind.report.wording import check_language

    recipes = variants(recipe or [], vary or [], dict(map(parse_setting, settings or [])), effort)
    check_language(lang)
    report = report or options.free_name("comparison", ".html")
    options.check_output(report, [data, *(recipe or [])])
    table = open_table(data, [target])
    labels = Target(table.find(target), weight and table.find(weight))

    with workers_at(cluster) as workers, progress_bar() as progress:
        if cluster is None:
            options.load_jax_meanwhile()
        job = Job(
            seed=seed,
            goal=Goal.parse(threshold),
            positive=positive,
            base_rate=base_rate,
            time=time,
            group=group,
            device=device,
            mapper=workers.over(table),
            progress=progress,
            **options.column_choices(use, drop, keep, types),
        )
        summary = compare_recipes(table, labels, job, recipes, seeds, workers.mapper)
    write_page(comparison_page(summary, lang), report)
    if as_json:
        print(to_json(summary, report=str(report)))
    else:
        show(render_comparison(summary))
        say(f"The curves are in {report}.")
