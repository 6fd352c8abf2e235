from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from rarefind.cli import options
from rarefind.errors import RarefindError
from rarefind.task import Task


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
    from rarefind.cli.console import conclude, working
    from rarefind.cli.outputs import report_path, save_with_report
    from rarefind.evaluation.evaluate import as_test
    from rarefind.io.open import open_table
    from rarefind.io.write import check_format, write_table
    from rarefind.model.file import load_model
    from rarefind.recipe import load_recipe, parse_setting
    from rarefind.report.results import results_page
    from rarefind.report.terminal import render_training
    from rarefind.training.held_out import cells_of_mistakes
    from rarefind.training.job import Job
    from rarefind.training.train import train as train_model

    earlier = load_model(like) if like else None
    if not (target or earlier):
        raise RarefindError("Name the column of labels with --target.")
    roles = {"target": target, "weight": weight, "time": time, "group": group, "use": use, "drop": drop, "keep": keep}
    task = options.task_of(
        earlier.next_task if earlier else Task(""), threshold, types, positive=positive, base_rate=base_rate, **roles
    )
    changes = dict(map(parse_setting, settings or [])) | ({"features.encoder": encoder} if encoder else {})
    base = load_recipe(recipe or (earlier.provenance.recipe if earlier else "default"), effort)
    job = Job(task, base.with_settings(changes), seed, device, earlier.columns if earlier else ())
    out = out or options.free_name("model", ".rarefind", ".html")
    report = report_path(out, [data, test, recipe], [held_out])
    if held_out:
        check_format(held_out)

    table = open_table(data, [task.target])
    test_table = open_table(test, [task.target]) if test else None
    with working(cluster):
        options.load_jax_meanwhile()
        trained = train_model(table, job)
        summary = replace(
            trained.model.provenance.report, test=as_test(trained.model, test_table) if test_table else None
        )
        contents = cells_of_mistakes(trained.model, table, summary.mistakes) if show_rows else None
    page = results_page(summary, lang, contents)
    if held_out:
        write_table([trained.held_out()], held_out)
    save_with_report(trained.model, out, page, report)
    message = f"Saved the model as {out}, and its report as {report}.\n"
    message += f"To score new rows: rarefind predict {out} NEW.csv --out scores.csv"
    conclude(summary, render_training(summary), as_json, message, model=out, report=report)
