"""Python values, in the forms that the jobs take."""

import os
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from rarefind.io.open import open_table, table_of
from rarefind.io.table import Table


def columns_named(y: Any) -> tuple[str, ...]:
    """None, unless `y` names the labels' column."""
    return (y,) if isinstance(y, str) else y if isinstance(y, LabelColumns) else ()


class LabelColumns(tuple[str, ...]):
    """A model's own label columns, as a `y`."""


def as_text(value: Any) -> str | None:
    return f"{value.total_seconds():.0f}s" if isinstance(value, timedelta) else None if value is None else str(value)


def as_path(X: Any) -> Any:
    """Not for the methods that score: there a string is likelier a text that someone forgot to put in a list."""
    return Path(X) if isinstance(X, str) else X


def as_table(X: Any, expect: Sequence[str], name: str = "X") -> Table:
    """`name` is what errors call a frame."""
    if isinstance(X, Table):
        return X
    return open_table(X, expect) if isinstance(X, os.PathLike) else table_of(X, expect, name=name)


def as_label_table(labels: Any, target: str) -> Table | None:
    return None if labels is None else as_table(as_path(labels), [target], "labels=")


def as_names(names: Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)
