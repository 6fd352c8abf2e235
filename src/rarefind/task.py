"""What to learn: the columns' roles, the class sought, its true rate and the threshold's goal. A model stores it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from rarefind.goal import Goal


@dataclass(frozen=True)
class Task:
    target: str
    positive: bool | int | float | str | None = None  # the label sought, of two; by default the rarer
    base_rate: float | None = None  # the true share of rare rows, when the table was already down-sampled
    goal: Goal = Goal()
    weight: str | None = None
    time: str | None = None
    group: str | None = None
    use: tuple[str, ...] = ()  # the only inputs, if any are named
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # inputs, though they look like leaks or identifiers
    types: dict[str, str] = field(default_factory=dict)  # kinds that override inference

    def renamed(self, name_of: Callable[[str], str]) -> "Task":
        """With every column but the target under another name, such as a table's own spelling of it."""
        cost = self.goal.cost_column
        return replace(
            self,
            goal=replace(self.goal, miss=name_of(cost)) if cost else self.goal,
            weight=self.weight and name_of(self.weight),
            time=self.time and name_of(self.time),
            group=self.group and name_of(self.group),
            use=tuple(map(name_of, self.use)),
            drop=tuple(map(name_of, self.drop)),
            keep=tuple(map(name_of, self.keep)),
            types={name_of(name): kind for name, kind in self.types.items()},
        )

    def updated(self, **given: Any) -> "Task":
        """With whichever of these fields are not None. Columns to keep or to type join the earlier ones."""
        task = replace(self, **{name: value for name, value in given.items() if value is not None})
        keep, types = (*self.keep, *(given.get("keep") or ())), self.types | task.types
        use = given.get("use") or (self.use and (*self.use, *keep, *types))
        return replace(task, use=tuple(dict.fromkeys(use)), drop=tuple(task.drop), keep=keep, types=types)
