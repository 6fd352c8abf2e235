from typing import Any

from rarefind.cli import options
from rarefind.cli.groups import reading, replaying, taking


@taking(replaying, reading)
def features(model: options.ModelFile, data: options.Data, out: options.TablePath = None, **given: Any) -> None:
    """Write each row with the history columns that the model would see, for an audit or for another model.

    \b
    Example:
      rarefind features fraud.rarefind new.csv --history log.csv --out features.parquet
    """
    from rarefind.cli import console, inputs, outputs
    from rarefind.model.file import load_model
    from rarefind.scoring.sources import history_columns

    given |= {"model": model, "data": data}
    outputs.check_rows_output(out, given["as_json"], inputs.files_of(given))
    fitted = load_model(model)
    with console.working(given["cluster"]):
        table = inputs.table_for(given, [fitted])
        outputs.write_rows(history_columns(fitted, table), table, out, given["as_json"])
