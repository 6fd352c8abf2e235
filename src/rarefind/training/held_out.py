"""The rows that were judged, as the user would look them up."""

import polars as pl

from rarefind.columns.cells import as_strings
from rarefind.io.table import Table
from rarefind.model.model import Model
from rarefind.results.evaluation import Mistake
from rarefind.scoring.predict import decisions, side_by_side
from rarefind.training.dataset import Dataset
from rarefind.training.fit import Fitted


def held_out_scores(model: Model, table: Table, data: Dataset, fitted: Fitted) -> pl.DataFrame:
    """Each judged row's number, ids, label and scores, from networks that did not train on it."""
    rows, judged, scored = data.rows, fitted.judged, fitted.scored
    ids = [column.name for column in model.columns if column.identifier and column.name in rows.raw.columns]
    labels = pl.Series(model.decision.labels.values, strict=False).gather(scored.y).alias(model.task.target)
    results = decisions(model, scored.probabilities, scored.y)
    if (scored.weight != 1).any():
        results.append(pl.Series("weight", scored.weight))
    numbers = pl.Series("row", table.row_numbers(rows.position[judged]))
    return side_by_side([numbers], [*(rows.raw[name][judged] for name in ids), labels], results)


def cells_of_mistakes(model: Model, table: Table, mistakes: list[Mistake]) -> dict[int, dict[str, str | None]]:
    """Their ids and inputs, by row number. No summary holds them, so they are read again."""
    names = [one.name for one in model.columns if (one.identifier or one.kind != "ignored") and table.has(one.name)]
    wanted = {table.position_of(mistake.row): mistake.row for mistake in mistakes}
    found, start = {}, 0
    for batch in table.batches(names):
        for position in wanted.keys() & range(start, start + batch.height):
            found[wanted[position]] = {cells.name: as_strings(cells[[position - start]]).item() for cells in batch}
        start += batch.height
        if len(found) == len(wanted):
            break
    return found
