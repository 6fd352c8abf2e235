"""What to learn: the columns' roles, the class sought, its true rate and the threshold's goal. A model stores it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from rarefind.durations import parse_duration
from rarefind.errors import RarefindError
from rarefind.goal import Goal


@dataclass(frozen=True)
class Task:
    target: str
    positive: bool | int | float | str | None = None  # the label sought, of two; by default the rarer
    base_rate: float | None = None  # the true share of rare rows, when the table was already down-sampled
    goal: Goal = Goal()
    weight: str | None = None
    time: str | Literal[False] | None = None  # the event time; None looks for one, and False shuffles
    group: str | None = None
    id: str | None = None  # names a row, in a labels file and in history
    entities: tuple[str, ...] = ()  # whose earlier rows give history columns
    label_delay: str | None = None  # how long after its row a label is known
    label_time: str | None = None  # the column that says when each was
    blank_is: bool | int | float | str | None = None  # the label that a blank stands for
    tags: str | None = None  # set if a row has several labels: what separates them in a cell
    tag_columns: tuple[str, ...] = ()  # or each tag has a column of 0 and 1, and `target` only names them all
    unknown: float | None = None  # the share of live rows that will be of classes which training lacks
    use: tuple[str, ...] = ()  # the only inputs, if any are named
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # inputs, though they look like leaks or identifiers
    types: dict[str, str] = field(default_factory=dict)  # kinds that override inference

    def __post_init__(self) -> None:
        if self.label_delay is not None and self.label_time:
            raise RarefindError("--label-delay and --label-time both say when a label is known. Give only one.")
        if self.tags == "":
            raise RarefindError("--tags takes what separates one tag from the next, such as a comma.")
        if self.unknown is not None and not 0 < self.unknown < 1:
            raise RarefindError(f"--unknown is a share between 0 and 1, such as 20%, not {self.unknown}.")

    @property
    def delay(self) -> float | None:
        """In seconds, or in steps where time counts steps."""
        return None if self.label_delay is None else parse_duration(self.label_delay)

    @property
    def label_columns(self) -> tuple[str, ...]:
        return self.tag_columns or (self.target,)

    def renamed(self, name_of: Callable[[str], str]) -> "Task":
        """With every column but the target under another name, such as a table's own spelling of it."""
        cost = self.goal.cost_column
        return replace(
            self,
            goal=replace(self.goal, miss=name_of(cost)) if cost else self.goal,
            weight=self.weight and name_of(self.weight),
            time=self.time and name_of(self.time),
            group=self.group and name_of(self.group),
            id=self.id and name_of(self.id),
            entities=tuple(dict.fromkeys(map(name_of, self.entities))),
            label_time=self.label_time and name_of(self.label_time),
            use=tuple(map(name_of, self.use)),
            drop=tuple(map(name_of, self.drop)),
            keep=tuple(map(name_of, self.keep)),
            types={name_of(name): kind for name, kind in self.types.items()},
        )

    def updated(self, **given: Any) -> "Task":
        """With whichever of these fields are not None. Columns to keep or to type join the earlier ones."""
        given = {name: value for name, value in given.items() if value is not None}
        if given.keys() & {"label_delay", "label_time"} or given.get("time") is False:
            given = {"label_delay": None, "label_time": None} | given
        if not isinstance(targets := given.get("target", ""), str):
            given |= {"target": ", ".join(targets), "tag_columns": tuple(targets) if len(targets) > 1 else ()}
        task = replace(self, **given)
        keep, types = (*self.keep, *(given.get("keep") or ())), self.types | task.types
        use = given.get("use") or (self.use and (*self.use, *keep, *types))
        return replace(
            task,
            use=tuple(dict.fromkeys(use)),
            drop=tuple(task.drop),
            entities=tuple(task.entities),
            keep=keep,
            types=types,
        )
