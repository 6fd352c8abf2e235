"""What the user asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rarefind.data.schema import Column
from rarefind.data.table import Table
from rarefind.data.target import Mapper
from rarefind.decide.goal import Goal
from rarefind.recipe import Recipe, load_recipe

# Called with what is going on, and with how many steps of how many are done where that is known.
Progress = Callable[[str, int, int | None], None]


@dataclass(frozen=True)
class Job:
    recipe: Recipe = field(default_factory=load_recipe)
    seed: int = 0
    goal: Goal = Goal()
    positive: object = None
    base_rate: float | None = None
    use: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    like: Sequence[Column] = ()  # an earlier model's columns, taken as they are
    time: str | None = None
    group: str | None = None
    set_aside_leaks: bool = True
    device: str = "auto"
    mapper: Mapper = map  # runs a function over a table's parts
    progress: Progress = lambda stage, done, total: None  # noqa: E731

    def spelled_as_in(self, table: Table) -> "Job":
        """With the time, group and cost columns under the table's own names for them."""
        cost = self.goal.cost_column
        return replace(
            self,
            time=self.time and table.find(self.time),
            group=self.group and table.find(self.group),
            goal=replace(self.goal, miss=table.find(cost)) if cost else self.goal,
        )
