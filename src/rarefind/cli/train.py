from pathlib import Path
from typing import Annotated

from typer import Option

from rarefind.cli import options


def train(
    data: options.Data,
    target: Annotated[str | None, Option(metavar="COL", help="The column of labels. Needed, unless --like.")] = None,
    out: Annotated[Path | None, Option(metavar="MODEL", help="The model file. [default: a free name]")] = None,
    test: Annotated[str | None, Option(metavar="FILE", help="Also judge the model on this labelled file.")] = None,
    held_out: Annotated[Path | None, Option(metavar="FILE", help="Write every judged row's out-of-fold score.")] = None,
    use: options.Use = None,
    drop: options.Drop = None,
    keep: options.Keep = None,
    types: options.Types = None,
    positive: options.Positive = None,
    threshold: Annotated[str | None, Option(metavar="GOAL", help=f"{options.GOAL_HELP} [default: f1]")] = None,
    time: options.Time = None,
    group: options.Group = None,
    weight: options.Weight = None,
    base_rate: options.BaseRate = None,
    like: Annotated[Path | None, Option(metavar="MODEL", help="Reuse this model's columns, recipe and goal.")] = None,
    recipe: Annotated[str | None, Option(metavar="NAME|FILE", help="A preset or a TOML file.")] = None,
    settings: options.Settings = None,
    effort: options.Effort = "normal",
    encoder: Annotated[str | None, Option(metavar="NAME", help="A sentence encoder on Hugging Face.")] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    cluster: options.Cluster = None,
    lang: options.Lang = "en",
    show_rows: options.ShowRows = False,
    as_json: options.Json = False,
) -> None:
    """Train a model on a labelled file, and judge it on rows that it did not see.

    \b
    Examples:
      rarefind train payments.csv --target is_fraud
      rarefind train tweets.csv --target sentiment --use text --out tweets.rarefind
      rarefind train payments.csv --target is_fraud --time date --threshold precision=0.9
    """
    from dataclasses import replace

    from rarefind.cli.console import progress_bar, say, show
    from rarefind.cli.outputs import report_path, save_with_report
    from rarefind.cli.spread import workers_at
    from rarefind.data.table import open_table
    from rarefind.data.target import Target
    from rarefind.data.write import check_format, write_table
    from rarefind.decide.goal import Goal
    from rarefind.errors import RarefindError
    from rarefind.model.file import load_model
    from rarefind.pipeline.evaluate import evaluate
    from rarefind.pipeline.held_out import cells_of_mistakes, held_out_scores
    from rarefind.pipeline.job import Job
    from rarefind.pipeline.train import train as train_model
    from rarefind.recipe import load_recipe, parse_setting
    from rarefind.report.results import results_page
    from rarefind.report.summary import to_json
    from rarefind.report.terminal import render_training
    from rarefind.report.wording import check_language

    check_language(lang)
    earlier = load_model(like) if like else None
    if earlier:
        target, time, group = (
            target or earlier.target,
            time or earlier.summary["time"],
            group or earlier.summary["group"],
        )
    if target is None:
        raise RarefindError("Name the column of labels with --target.")
    changes = dict(map(parse_setting, settings or [])) | ({"features.encoder": encoder} if encoder else {})
    if earlier and positive is None and earlier.rule.positive is not None:
        positive = str(earlier.labels.values[earlier.rule.positive])
    job = Job(
        recipe=load_recipe(recipe or (earlier.recipe if earlier else "default"), effort).with_settings(changes),
        seed=seed,
        goal=Goal.parse(threshold) if threshold else earlier.goal if earlier else Goal(),
        positive=positive,
        base_rate=base_rate,
        like=earlier.columns if earlier else (),
        time=time,
        group=group,
        device=device,
        **options.column_choices(use, drop, keep, types),
    )
    out = out or options.free_name("model", ".rarefind", ".html")
    report = report_path(out, [data, test, recipe], [held_out])
    if held_out:
        check_format(held_out)
    table = open_table(data, [target])
    labels = Target(table.find(target), weight and table.find(weight))
    test_table = open_table(test, [target]) if test else None

    with workers_at(cluster) as workers, progress_bar() as progress:
        options.load_jax_meanwhile()
        trained = train_model(table, labels, replace(job, mapper=workers.over(table), progress=progress))
        summary = trained.summary
        if test_table:
            progress("Judging on the test file", 0, None)
            test_weights = weight if weight and test_table.has(weight) else None
            judged = evaluate(
                trained.model, test_table, Target(target, test_weights), base_rate, workers.over(test_table)
            )
            summary = replace(summary, test=judged)
        contents = cells_of_mistakes(trained.model, table, summary.mistakes) if show_rows else None
    page = results_page(summary, lang, contents)
    if held_out:
        write_table([held_out_scores(trained)], held_out)
    save_with_report(trained.model, out, page, report)
    if as_json:
        print(to_json(summary, model=str(out), report=str(report)))
    else:
        show(render_training(summary))
        say(f"Saved the model as {out}, and its report as {report}.")
        say(f"To score new rows: rarefind predict {out} NEW.csv --out scores.csv")
