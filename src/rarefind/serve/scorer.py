"""Posted rows to results, in three steps: read them, score them, and perhaps explain them."""

from typing import Any

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.explain.occlusion import as_columns
from rarefind.explain.reasons import explain
from rarefind.model.model import Model
from rarefind.notes import Note
from rarefind.serve.rows import PostedRow

Result = dict[str, Any]


class RowScorer:
    def __init__(self, model: Model) -> None:
        self.model, plan = model, model.scorer.history
        self.raw_inputs = [column for column in model.inputs if not plan or column.name not in plan.names]
        self.sources = plan.sources if plan else []
        # An input called "id" is no row's id, or it would not have been learned from.
        free_name = "row_id" if any(column.name == "id" for column in self.raw_inputs + self.sources) else "id"
        self.id_column = (plan and plan.id) or model.task.id or model.reference.row_id or free_name
        self._expected = {self.id_column, *(column.name for column in self.raw_inputs + self.sources)}
        self._nested = {name.partition(".")[0] for name in self._expected} - self._expected
        self._other_sources = [column for column in self.sources if column not in self.raw_inputs]
        self._names = model.decision.names

    def read(self, rows: list[tuple[int, Any]]) -> list[PostedRow]:
        """From each row's place in its request, and its cells."""
        posted = []
        for place, cells in rows:
            posted.append(row := PostedRow(place, cells))
            if self._nested:
                row.flatten(self._nested, self._expected)
            row.inputs = row.typed(self.raw_inputs)
            row.sources = Batch(row.inputs | row.typed(self._other_sources))
        return posted

    def score(self, rows: list[PostedRow]) -> list[Result]:
        probabilities = self.probabilities(rows)
        predictions = self.model.decision.predicted(probabilities)
        return [
            {
                "id": row.get(self.id_column),
                "model": self.model.id,
                "prediction": prediction,
                "probabilities": dict(zip(self._names, scores, strict=True)),
            }
            for row, prediction, scores in zip(rows, predictions, probabilities.tolist(), strict=True)
        ]

    def probabilities(self, rows: list[PostedRow]) -> np.ndarray:
        return self.model.predict_proba(rows[0].inputs if len(rows) == 1 else self._stacked(rows))

    def reasons(self, rows: list[PostedRow], top: int, lang: str) -> list[list[dict[str, Any]]]:
        def worded(value: Any) -> Any:
            return value.worded(lang) if isinstance(value, Note) else value

        keys = [column.name for column in self.sources if column.kind == "category"]
        found = explain(self.model, self._stacked(rows), top, {key: [row.get(key) for row in rows] for key in keys})
        return [[{key: worded(value) for key, value in vars(reason).items()} for reason in row] for row in found]

    def _stacked(self, rows: list[PostedRow]) -> Batch:
        cells = Batch({name: [row.inputs[name][0] for row in rows] for name in rows[0].inputs})
        return as_columns(self.model.scorer, cells)
