"""Scoring a table, batch by batch."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from rarefind.data.labels import BLANK
from rarefind.data.table import Part
from rarefind.metrics.scores import ABSTAIN
from rarefind.model.model import Model


def scores(
    model: Model, table: Part, extra: Sequence[str] = (), unreadable: Counter[str] | None = None
) -> Iterator[tuple[np.ndarray, pl.DataFrame]]:
    """Each batch's probabilities, and its raw `extra` columns."""
    for typed, raw in table.typed(model.columns, extra, unreadable):
        yield model.predict_proba(typed), raw


def predictions(
    model: Model, table: Part, carry: Sequence[str] = (), unreadable: Counter[str] | None = None
) -> Iterator[pl.DataFrame]:
    """A row out for each row in: ids and `carry`, the prediction, a probability per class, and whether it is right."""
    ids = [column.name for column in model.columns if column.identifier and table.has(column.name)]
    carried = list(dict.fromkeys(map(table.find, [*ids, *carry])))
    target = [table.find(model.target)] if table.has(model.target) else []
    labels = pl.Series("prediction", model.labels.values, strict=False)
    for probabilities, raw in scores(model, table, list(dict.fromkeys(carried + target)), unreadable):
        chosen = model.rule(probabilities)
        results = [labels.gather(pl.Series(chosen).replace(ABSTAIN, None))]
        results += [pl.Series(f"p_{label}", p) for label, p in zip(model.labels.values, probabilities.T, strict=True)]
        if target:
            truth = model.labels.codes(raw[target[0]])
            unknown = np.flatnonzero((truth == BLANK) | (chosen == ABSTAIN))
            results.append(pl.Series("correct", truth == chosen).scatter(unknown, None))
        ours = {series.name for series in results}
        yield pl.DataFrame(
            [*(raw[name].alias(f"{name}_input" if name in ours else name) for name in carried), *results]
        )
