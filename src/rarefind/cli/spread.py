"""What --cluster spreads, and what has to stay on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from rarefind.cli.console import say
from rarefind.data.table import Table
from rarefind.data.target import Mapper


@dataclass(frozen=True)
class Workers:
    mapper: Mapper

    def over(self, table: Table) -> Mapper:
        """The mapper for this table's parts."""
        if self.mapper is map:
            return map
        if len(table.parts) == 1:
            reason = "it is one file. Split it into a folder of files"
        elif table.name in ("-", "/dev/stdin") or Path(table.name).is_fifo():
            reason = "other machines cannot read a pipe. Name the files"
        else:
            return self.mapper
        say(f"Note: Reading {table.name} here. It cannot be spread over the cluster, since {reason}.", "dim")
        return map


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers]:
    """Enter this before any thread starts, since a local cluster forks."""
    if address is not None:
        from rarefind.cluster import connect

    with nullcontext(map) if address is None else connect(address) as mapper:
        yield Workers(mapper)
