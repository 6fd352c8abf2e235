from pathlib import Path
from typing import Annotated

from typer import Option

from rarefind.cli import options


def predict(
    model: options.ModelFile,
    data: options.Data,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv, .tsv, .parquet or .jsonl file. [default: standard output]")
    ] = None,
    carry: Annotated[list[str] | None, Option(metavar="COL", help="Copy this column to the output too.")] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="Write only the N rows likeliest to be rare, ranked.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Add each row's top three reasons.")] = False,
    cluster: options.Cluster = None,
    as_json: options.Json = False,
) -> None:
    """Score a file: one row out for each row in, with its ids, its prediction and a probability per class.

    \b
    Examples:
      rarefind predict fraud.rarefind new.csv --out scores.csv
      rarefind predict fraud.rarefind new.csv --carry amount --out scores.parquet
      rarefind predict fraud.rarefind new.csv --top 200 --explain --out alerts.csv
    """
    import json
    from collections.abc import Iterator

    import polars as pl

    from rarefind.cli.console import progress_bar, say
    from rarefind.cli.spread import workers_at
    from rarefind.data.table import open_table
    from rarefind.data.write import write_table
    from rarefind.errors import RarefindError
    from rarefind.model.file import load_model
    from rarefind.pipeline.dataset import unreadable_notes
    from rarefind.pipeline.predict import Reading, predictions

    if out:
        options.check_output(out, [model, data])
    elif as_json:
        raise RarefindError("With --json, standard output holds the summary, so name a file for the scores with --out.")
    fitted = load_model(model)
    table = open_table(data, [column.name for column in fitted.inputs])
    reading = Reading()

    with workers_at(cluster) as workers, progress_bar() as progress:
        mapper = workers.over(table)

        def batches() -> Iterator[pl.DataFrame]:
            done = 0
            for batch in predictions(fitted, table, carry or (), reading, top, explain, mapper):
                progress("Rows scored:", done := done + batch.height, None)
                yield batch
            if not done:
                raise RarefindError(f"{table.name} has no rows.")

        rows = write_table(batches(), out)
    unreadable = reading.unreadable
    notes = [*table.notes_with(reading.part_notes), *unreadable_notes(unreadable)]
    if as_json:
        print(json.dumps({"rows": rows, "out": str(out), "unreadable": unreadable, "notes": notes}, ensure_ascii=False))
        return
    for note in notes:
        say(f"Note: {note}", "dim")
    if out:
        say(f"Wrote {rows:,} rows to {out}.")
