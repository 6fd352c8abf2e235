"""What every result can do."""

import html
import json
import os
from dataclasses import asdict, dataclass
from functools import singledispatch
from typing import Any

import polars as pl

from rarefind.atomic import replacing


@dataclass(frozen=True, repr=False)
class Result:
    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """Each list of records as a flat frame, under its key in the JSON."""
        return {
            name: pl.json_normalize(rows, strict=False, infer_schema_length=None)
            for name, rows in self._records().items()
        }

    def to_json(self) -> str:
        return json.dumps(asdict(self), ensure_ascii=False, allow_nan=False, indent=2)

    def report(self, path: str | os.PathLike[str] | None = None, *, lang: str = "en") -> "Page":
        """As HTML that a notebook displays. With a path, it is written there too."""
        page = Page(page_of(self, lang))
        if path is not None:
            write_page(page, path)
        return page

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def _records(self) -> dict[str, Any]:
        lists = {name: rows for name, rows in asdict(self).items() if isinstance(rows, list)}
        return {name: rows for name, rows in lists.items() if all(isinstance(row, dict) for row in rows)}


@singledispatch
def page_of(result: Result, lang: str = "en") -> str:
    """The `report` package registers a page for each kind of result."""
    raise TypeError(f"There is no page for a {type(result).__name__}.")


class Page(str):
    """HTML that a notebook displays. A frame keeps its styles and the notebook's apart."""

    def _repr_html_(self) -> str:
        style = "width:100%;height:760px;border:0"
        return (
            f'<iframe title="rarefind" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self)}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<HTML page of {len(self):,} characters>"


def write_page(page: str, path: str | os.PathLike[str]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(page, "utf-8")
