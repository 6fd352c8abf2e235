"""Which rows an investigator gets, and in what order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.cells import fold
from rarefind.columns.column import Column
from rarefind.columns.inference import infer_columns
from rarefind.decide.costs import as_costs
from rarefind.errors import RarefindError, did_you_mean
from rarefind.io.table import Table
from rarefind.model.model import Decision, Model
from rarefind.notes import Note
from rarefind.sampling.event_time import PERIODS, clock_in, periods_of


@dataclass(frozen=True)
class Queue:
    top: int
    per: str | None = None  # "day", "week" or "month"
    rank_by: str | None = None  # a column of amounts, to rank by expected loss
    case: str | None = None  # a column whose rows make one alert
    label: Any = None  # the class sought; by default any but the largest

    @classmethod
    def of(
        cls,
        top: int | None,
        per: str | None = None,
        rank_by: str | None = None,
        case: str | None = None,
        label: Any = None,
    ) -> "Queue | None":
        if top is None:
            if per or rank_by or case or label is not None:
                raise RarefindError("--per, --rank-by, --case and --class shape a queue, so give its size with --top.")
            return None
        if top < 1:
            raise RarefindError(f"top is the number of rows to give, so it cannot be {top}.")
        if per and per.lower() not in PERIODS:
            raise RarefindError(f"There is no period {per!r}. {did_you_mean(per, PERIODS)}")
        return cls(top, per and per.lower(), rank_by, case, label)

    def sources(self, model: Model, table: Table) -> dict[str, Column]:
        """By role, the columns that `keys` needs, as they are to be read."""
        found = {"case": Column(table.find(self.case), "category")} if self.case else {}
        if self.rank_by:
            found["amount"] = number_in(table, self.rank_by, model.columns)
        if self.per:
            if not model.task.time:
                raise RarefindError(f"--per {self.per} needs a model with an event time. Train it with --time.")
            found["period"] = clock_in(table, model.task.time, model.columns)
        return found

    def classes(self, decision: Decision) -> list[int]:
        return decision.rare if self.label is None else [decision.labels.index(self.label)]

    def keys(
        self, decision: Decision, probabilities: np.ndarray, sources: Mapping[str, Column], values: Mapping[str, Any]
    ) -> pl.DataFrame:
        """Each row's priority, period and case. `values` are the parsed `sources`, by role."""
        sought = np.isin(np.arange(probabilities.shape[1]), self.classes(decision))
        chance = decision.chance_of(self.classes(decision), probabilities)
        rest = (1 - probabilities[:, sought]).prod(1) if decision.rule.tags else probabilities[:, ~sought].sum(1)
        # As odds, since a probability near 1 has no digits left to rank by.
        priority = chance * as_costs(np.abs(values["amount"])) if self.rank_by else chance / (rest + 1e-300)
        return pl.DataFrame({"priority": priority}).with_columns(
            period=periods_of(sources["period"], values["period"], self.per) if self.per else pl.lit(""),
            case=values["case"] if self.case else pl.lit(""),
        )

    def select(self, keys: pl.DataFrame) -> np.ndarray:
        """The alerts' places, by period and then by rank. A case stands by its highest row, and ties go by place."""
        ranked = keys.with_row_index("place").sort("priority", descending=True, maintain_order=True)
        if self.case:
            ranked = ranked.filter((pl.col("case") == "") | pl.struct("period", "case").is_first_distinct())
        ranked = ranked.filter(pl.int_range(pl.len()).over("period") < self.top) if self.per else ranked[: self.top]
        return ranked.sort("period", maintain_order=True)["place"].to_numpy()

    def note(self, decision: Decision) -> Note:
        sought = self.classes(decision)
        if len(sought) == len(decision.names):
            chance = Note("chance-of-any-tag")
        elif len(sought) > 1:
            largest = next(name for k, name in enumerate(decision.names) if k not in sought)
            chance = Note("chance-of-others", label=largest)
        else:
            chance = Note("chance-of", label=decision.names[sought[0]])
        return (
            Note("ranked-by-loss", chance=chance, column=self.rank_by)
            if self.rank_by
            else Note("ranked-by", chance=chance)
        )


def number_in(table: Table, name: str, known: Sequence[Column]) -> Column:
    """As a model reads that column, or else as the table's first rows show."""
    name = table.find(name)
    for column in known:
        if fold(column.name) == fold(name) and column.kind == "number":
            return column
    head = next(table.batches([name]), None)
    return Column(name, "number") if head is None else infer_columns(head, {name: "number"})[0]
