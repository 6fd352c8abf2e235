import json
from pathlib import Path
from typing import Annotated

from typer import Option

from rarefind.cli import options
from rarefind.errors import RarefindError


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
    from rarefind.cli.console import say, working
    from rarefind.io.open import open_table
    from rarefind.io.write import write_table
    from rarefind.model.file import load_model
    from rarefind.scoring.predict import predictions

    if out:
        options.check_output(out, [model, data])
    elif as_json:
        raise RarefindError("With --json, standard output holds the summary, so name a file for the scores with --out.")
    fitted = load_model(model)
    table = open_table(data, [column.name for column in fitted.inputs])
    with working(cluster):
        rows = write_table(predictions(fitted, table, carry or (), top, explain), out)
    if as_json:
        summary = {"rows": rows, "out": str(out), "unreadable": table.unreadable, "notes": table.notes}
        print(json.dumps(summary, ensure_ascii=False))
        return
    for note in table.notes:
        say(f"Note: {note}", "dim")
    if out:
        say(f"Wrote {rows:,} rows to {out}.")
