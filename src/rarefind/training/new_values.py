"""How the model does on the values of a category that it has never seen, such as next month's new customers."""

from collections.abc import Mapping

import numpy as np

from rarefind.columns.cells import categories, distinct
from rarefind.evaluation.segments import segment_figures
from rarefind.results.training import NewValues
from rarefind.training.dataset import Dataset
from rarefind.training.fit import Fitted

FEWEST_VALUES = 32
FEWEST_RARE = 10
MOST_COLUMNS = 3


def new_value_figures(
    data: Dataset, fitted: Fitted, importance: Mapping[str, float], group: str | None
) -> list[NewValues]:
    kinds = {column.name: column.kind for column in data.columns}
    values = {
        name: data.typed[name] for name, share in importance.items() if kinds.get(name) == "category" and share >= 0.01
    }
    if group and data.clock:
        values = {group: categories(data.rows.raw[group])} | values
    split, found = fitted.validation.split, list[NewValues]()
    for name, cells in values.items():
        spellings, codes = distinct(cells)
        if len(spellings) <= FEWEST_VALUES or len(found) == MOST_COLUMNS:
            continue
        is_new = np.zeros(len(codes), bool)
        for trains, holds in zip(split.train, split.test, strict=True):
            is_new |= holds & (np.bincount(codes[trains], minlength=len(spellings)) == 0)[codes]
        scored = fitted.scored.take(is_new[fitted.evaluated])
        if np.isin(scored.y, data.rare).sum() >= FEWEST_RARE and len(scored.y) < len(fitted.evaluated):
            base_rate, figures, intervals = segment_figures(fitted.decision, scored)
            found.append(
                NewValues(
                    name,
                    float(scored.weight.sum() / fitted.scored.weight.sum()),
                    base_rate,
                    figures["ap"],
                    intervals["ap"],
                )
            )
    return found
