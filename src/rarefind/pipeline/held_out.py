"""The rows that training judged, as the user would look them up."""

import numpy as np
import polars as pl

from rarefind.data.cells import as_strings
from rarefind.pipeline.predict import decisions, side_by_side
from rarefind.pipeline.train import Trained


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


def contents(trained: Trained) -> dict[int, dict[str, str | None]]:
    """The cells of the summary's mistakes, by row number."""
    rows = trained.data.rows
    numbers = [mistake.row for mistake in trained.summary.mistakes]
    places = np.searchsorted(rows.position, np.array(numbers, np.int64) - 1)
    shown = [
        c.name for c in trained.model.columns if c.name in rows.raw.columns and (c.identifier or c.kind != "ignored")
    ]
    cells = pl.DataFrame([as_strings(rows.raw[name][places]) for name in shown])
    return dict(zip(numbers, cells.to_dicts(), strict=True))
