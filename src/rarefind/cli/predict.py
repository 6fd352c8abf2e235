from typing import Annotated, Any

from rarefind.cli import options
from rarefind.cli.groups import ranking, reading, replaying, taking
from rarefind.cli.options import FILES, option


@taking(ranking, replaying, reading)
def predict(
    model: options.ModelFile,
    data: options.Data,
    out: options.TablePath = None,
    carry: options.Carry = None,
    explain: Annotated[bool, option(None, "Add each row's top three reasons.", FILES, "--explain")] = False,
    allow: options.Allow = None,
    **given: Any,
) -> None:
    """Score a file: one row out for each row in, with its ids, its prediction and a probability per class.

    \b
    Examples:
      rarefind predict fraud.rarefind new.csv --out scores.csv
      rarefind predict fraud.rarefind new.csv --history log.csv --top 20 --per day --rank-by amount --case card
      rarefind predict fraud.rarefind new.csv --top 200 --explain --out alerts.csv
    """
    from rarefind.cli import console, inputs, outputs
    from rarefind.model.file import load_model
    from rarefind.scoring.predict import predictions

    given |= {"model": model, "data": data}
    outputs.check_rows_output(out, given["as_json"], inputs.files_of(given))
    fitted, queue = load_model(model), inputs.queue_of(given)
    with console.working(given["cluster"]):
        table = inputs.table_for(given, [fitted])
        batches = predictions(fitted, table, carry or (), queue, explain, allow or ())
        outputs.write_rows(batches, table, out, given["as_json"], [queue.note(fitted.decision)] if queue else [])
