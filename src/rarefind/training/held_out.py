"""The rows that were evaluated, as the user would look them up."""

from collections.abc import Sequence

import polars as pl

from rarefind.columns.cells import as_strings
from rarefind.io.table import Table
from rarefind.model.model import Model
from rarefind.results.evaluation import Mistake
from rarefind.scoring.predict import decisions, side_by_side, spelled
from rarefind.training.dataset import Dataset
from rarefind.training.fit import Fitted


def held_out_scores(
    model: Model, table: Table, data: Dataset, fitted: Fitted, carry: Sequence[str] = ()
) -> pl.DataFrame:
    """Each evaluated row's number, ids, label and out-of-fold scores, and how much they doubt that label."""
    rows, evaluated, scored = data.rows, fitted.evaluated, fitted.scored
    ids = [column.name for column in model.columns if column.identifier and column.name in rows.raw.columns]
    carried = [
        rows.raw[name][evaluated]
        for name in dict.fromkeys([*ids, *map(table.find, carry)])
        if name != model.task.target
    ]
    labels = spelled(model, scored.y if scored.tags is None else scored.tags).alias(model.task.target)
    results = decisions(model, scored.probabilities, (scored.y, scored.tags))
    doubt = pl.Series("doubt", scored.doubt)
    results += [doubt, doubt.rank("ordinal", descending=True).alias("doubt_rank")]
    if (scored.weight != 1).any():
        results.append(pl.Series("weight", scored.weight))
    return side_by_side([pl.Series("row", table.row_numbers(rows.position[evaluated]))], [*carried, labels], results)


def cells_of_mistakes(model: Model, table: Table, mistakes: list[Mistake]) -> dict[int, dict[str, str | None]]:
    """Their ids and inputs, by row number. No summary holds them, so they are read again."""
    names = [
        column.name
        for column in model.columns
        if (column.identifier or column.kind != "ignored") and table.has(column.name)
    ]
    wanted = {table.position_of(mistake.row): mistake.row for mistake in mistakes}
    found, start = {}, 0
    for batch in table.batches(names):
        for position in wanted.keys() & range(start, start + batch.height):
            found[wanted[position]] = {cells.name: as_strings(cells[[position - start]]).item() for cells in batch}
        start += batch.height
        if len(found) == len(wanted):
            break
    return found
