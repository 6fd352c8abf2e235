import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from rarefind.cli import options
from rarefind.cli.groups import learning, reading, taking
from rarefind.cli.options import FILES, FREE, Texts, option
from rarefind.errors import RarefindError


@taking(learning, reading)
def train(
    data: options.Data,
    like: options.Like = None,
    recipe: options.RecipeName = None,
    encoder: options.EncoderName = None,
    out: Annotated[Path | None, option("MODEL", "The model file.", FILES, show_default=FREE)] = None,
    test: Annotated[str | None, option("FILE", "Also evaluate the model on this labelled file.", FILES)] = None,
    held_out: Annotated[Path | None, option("FILE", "Write every evaluated row's out-of-fold score.", FILES)] = None,
    carry: Annotated[Texts, option("COL", "Copy this column to the --held-out file too.", FILES)] = None,
    lang: options.Lang = "en",
    show_rows: options.ShowRows = False,
    **given: Any,
) -> None:
    """Train a model on a labelled file, and evaluate it on rows that it did not see.

    \b
    Examples:
      rarefind train payments.csv --target is_fraud
      rarefind train tweets.csv --target sentiment --use text
      rarefind train payments.csv --target is_fraud --entity card --label-delay 7d
    """
    from rarefind.cli import console, inputs, outputs
    from rarefind.io.write import write_table
    from rarefind.model.file import to_bytes
    from rarefind.report.results import results_page
    from rarefind.report.terminal import render_training
    from rarefind.search.train import train as train_model
    from rarefind.training.held_out import cells_of_mistakes
    from rarefind.training.testing import check_test, with_test

    given |= {"data": data, "like": like, "recipe": recipe, "encoder": encoder, "test": test, "carry": carry}
    out = out or outputs.free_name("model", ".rarefind", ".html")
    report = outputs.report_path(out, inputs.files_of(given | {"like": None}), [held_out])
    outputs.check_rows_output(held_out, False, [])
    table, job = inputs.job_of(given)
    test_table = inputs.data_of(given, list(map(inputs.TargetName, job.task.label_columns)), "test") if test else None
    if test_table:
        check_test(test_table, job)
    failure = None
    with console.working(given["cluster"]):
        inputs.load_jax_meanwhile()
        trained = train_model(table, job)
        model = replace(trained.model, provenance=replace(trained.model.provenance, lang=lang))
        try:
            model = with_test(model, test_table, table, job) if test_table else model
        except RarefindError as error:  # The model is still worth saving.
            failure = RarefindError(f"Saved the model as {out}, but could not test it. {error}")
        summary = model.provenance.report
        contents = cells_of_mistakes(model, table, summary.mistakes) if show_rows else None
    if held_out:
        write_table([trained.held_out()], held_out)
    outputs.save_with_report(to_bytes(model), out, results_page(summary, lang, contents, model_file=out.name), report)
    if failure:
        raise failure
    history = " --history LOG" * bool(model.task.entities)
    message = f"Saved the model as {out}, and its report as {report}.\n"
    message += f"To score new rows: rarefind predict {out} NEW.csv{history} --out scores.csv"
    if summary.recurring_ids:
        words = sys.argv[1:] if sys.argv[1:2] == ["train"] else ["train", data, "--target", summary.target]
        entities = [word for name in summary.recurring_ids for word in ("--entity", name)]
        message += f"\nTo learn from the past too: rarefind {shlex.join([*words, *entities])}"
        message += "" if model.task.label_delay or model.task.label_time else " --label-delay HOW_LONG"
    console.conclude(summary, render_training(summary), given["as_json"], message, model=out, report=report)
