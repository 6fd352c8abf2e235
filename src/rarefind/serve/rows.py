"""Posted rows to typed ones. Each is read on its own, so its values never depend on its neighbours."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from rarefind.columns.batch import Batch
from rarefind.columns.cells import fold
from rarefind.columns.column import Column
from rarefind.columns.parsing import parse_row
from rarefind.errors import RarefindError
from rarefind.history.ids import row_id
from rarefind.io.nested import flatten_record, missing_items
from rarefind.limits import MAX_JSON_DEPTH
from rarefind.notes import Note
from rarefind.serve.request import MOST_CHARACTERS, RequestError


@dataclass
class PostedRow:
    place: int  # in its request
    cells: dict[str, Any]
    id: str = ""  # as the store spells it
    inputs: Batch = field(default_factory=Batch)  # what the model takes; the store adds the history columns
    sources: Batch = field(default_factory=Batch)  # with what history is made from

    def __post_init__(self) -> None:
        if not isinstance(self.cells, dict):
            raise RequestError.in_row(self.place, Note("request-row-not-object"))
        for name, value in self.cells.items():
            if type(value) is str and len(value) > MOST_CHARACTERS:
                cause = Note("request-cell-too-long", column=name[:60], limit=MOST_CHARACTERS)
                raise RequestError.in_row(self.place, cause, name[:60])

    def flatten(self, nested: Collection[str], expected: Collection[str]) -> None:
        """Makes columns such as user.age of the `nested` cells, as a file's reader does."""
        try:
            flat = flatten_record({name: self.cells[name] for name in nested if name in self.cells}, expected)
        except RecursionError:
            raise RequestError.in_row(self.place, Note("request-too-deep", limit=MAX_JSON_DEPTH)) from None
        plain = {name: cell for name, cell in self.cells.items() if name not in nested}
        self.cells = dict.fromkeys(missing_items(flat, expected)) | flat | plain
        self.__post_init__()

    def key(self, name: str) -> str | None:
        """The row's own spelling of a column's name."""
        if name in self.cells:
            return name
        folded = fold(name)
        return next((key for key in self.cells if fold(key) == folded), None)

    def get(self, name: str) -> Any:
        return None if (key := self.key(name)) is None else self.cells[key]

    def typed(self, columns: Sequence[Column]) -> Batch:
        try:
            return parse_row(self.cells, columns)
        except RarefindError as error:
            for column in columns[:-1]:  # to find which is at fault
                self.typed([column])
            raise RequestError.in_row(self.place, error.args[0], columns[-1].name) from None

    def read_id(self, name: str) -> str:
        value = self.get(name)
        if type(value) not in (str, int, float) or not (found := row_id(value)):
            raise RequestError.in_row(self.place, Note("request-needs-id", column=name), name)
        return found
