"""The rows that were judged, as the user would look them up."""

import polars as pl

from rarefind.data.cells import as_strings
from rarefind.data.table import Part
from rarefind.model.model import Model
from rarefind.pipeline.predict import decisions, side_by_side
from rarefind.pipeline.train import Trained
from rarefind.report.summary import Mistake


def held_out_scores(trained: Trained) -> pl.DataFrame:
    """Each judged row's number, ids, label and scores, from networks that did not train on it."""
    model, rows, judged, scored = trained.model, trained.data.rows, trained.fitted.judged, trained.fitted.scored
    ids = [column.name for column in model.columns if column.identifier and column.name in rows.raw.columns]
    labels = pl.Series(model.target, model.labels.values, strict=False).gather(scored.y)
    results = decisions(model, scored.probabilities, scored.y)
    if (scored.weight != 1).any():
        results.append(pl.Series("weight", scored.weight))
    numbers = pl.Series("row", rows.position[judged] + 1)
    return side_by_side([numbers], [*(rows.raw[name][judged] for name in ids), labels], results)


def cells_of_mistakes(model: Model, table: Part, mistakes: list[Mistake]) -> dict[int, dict[str, str | None]]:
    """Their ids and inputs, by row number. No summary holds them, so they are read again."""
    names = [one.name for one in model.columns if (one.identifier or one.kind != "ignored") and table.has(one.name)]
    wanted, found, start = {mistake.row for mistake in mistakes}, {}, 1
    for batch in table.batches(names):
        for row in wanted.intersection(range(start, start + batch.height)):
            found[row] = {cells.name: as_strings(cells[[row - start]]).item() for cells in batch}
        start += batch.height
        if len(found) == len(wanted):
            break
    return found
