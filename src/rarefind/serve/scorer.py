"""Rows of JSON values to results. Each row is read on its own, so its score never depends on its neighbours."""

from dataclasses import asdict
from typing import Any

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.columns.parsing import parse_row
from rarefind.errors import RarefindError
from rarefind.explain.occlusion import as_columns
from rarefind.explain.reasons import explain
from rarefind.model.model import Model
from rarefind.serve.request import MOST_CHARACTERS, RequestError


class RowScorer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._names = model.decision.names
        self._predictions = [*model.decision.labels.values, None]  # ABSTAIN picks the last.

    def __call__(self, rows: list[Any], first: int = 0, reasons: int = 0) -> list[dict[str, Any]]:
        """`first` is the first row's place in its request."""
        typed = self.typed(rows, first)
        probabilities = self.probabilities(typed)
        classes = self.model.decision.rule(probabilities).tolist()
        results: list[dict[str, Any]] = [
            {"prediction": self._predictions[chosen], "probabilities": dict(zip(self._names, row, strict=True))}
            for chosen, row in zip(classes, probabilities.tolist(), strict=True)
        ]
        if reasons:
            for result, found in zip(results, explain(self.model, typed, reasons), strict=True):
                result["reasons"] = [asdict(reason) for reason in found]
        return results

    def typed(self, rows: list[Any], first: int) -> Batch:
        parsed = [self._parsed(row, place) for place, row in enumerate(rows, first)]
        if len(parsed) == 1:
            return parsed[0]
        return as_columns(self.model.scorer, Batch({name: [row[name][0] for row in parsed] for name in parsed[0]}))

    def probabilities(self, typed: Batch) -> np.ndarray:
        return self.model.predict_proba(typed)

    def _parsed(self, row: Any, place: int) -> Batch:
        if not isinstance(row, dict):
            raise RequestError(422, f"rows[{place}] must be an object of column names and values.", place)
        parsed = Batch()
        for name, value in row.items():
            if type(value) is str and len(value) > MOST_CHARACTERS:
                detail = f"rows[{place}]: Column {name[:60]!r} is over the limit of {MOST_CHARACTERS:,} characters."
                raise RequestError(422, detail, place, name[:60])
        for column in self.model.inputs:
            try:
                parsed |= parse_row(row, (column,))
            except RarefindError as error:
                raise RequestError(422, f"rows[{place}]: {error}", place, column.name) from None
        return parsed
