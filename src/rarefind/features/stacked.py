"""Several members' numeric features, worked out together. For a few rows, NumPy's calls cost more than their sums."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from rarefind.features.backend import NUMPY
from rarefind.features.deviations import Deviation, log_size
from rarefind.features.encoding import Encoded
from rarefind.features.numeric import NumericFeatures
from rarefind.features.relations import Relations
from rarefind.features.target_encoding import TargetEncoding, cell_keys


def stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Along a new first axis, each padded with zeros to the largest."""
    result = np.zeros((len(arrays), *np.max([array.shape for array in arrays], 0)), arrays[0].dtype)
    for place, array in zip(result, arrays, strict=True):
        place[tuple(map(slice, array.shape))] = array
    return result


class StackedFeatures:
    """Every member's relations, target encodings and deviations are made at once, and each then picks its own."""

    def __init__(self, members: Sequence[NumericFeatures], numbers: int, flags: int) -> None:
        """`numbers` and `flags` are the widths of the encoding."""
        operations = dict.fromkeys(operation for member in members for operation in member.relations.pairs)
        pairs = {
            operation: [member.relations.pairs.get(operation, np.zeros((2, 0), int)) for member in members]
            for operation in operations
        }
        self._relations = Relations({operation: np.hstack(each) for operation, each in pairs.items()})
        tables = [table for member in members for table in member.target_encodings]
        deviations = [deviation for member in members for deviation in member.deviations]
        at_once = max(1, 2**62 // max(map(_span, tables), default=1))  # or their keys would overflow
        self._lookups: list[Callable[[np.ndarray, np.ndarray], np.ndarray]] = [
            *(_Tables(tables[start : start + at_once]) for start in range(0, len(tables), at_once)),
            *([_Deviations(deviations)] if deviations else []),
        ]

        # For each block of columns, how many are each member's.
        widths = {operation: [part.shape[1] for part in each] for operation, each in pairs.items()}
        widths["tables"] = [sum(table.table.shape[1] for table in member.target_encodings) for member in members]
        widths["deviations"] = [len(member.deviations) for member in members]
        places = dict(zip(widths, _places(numbers, list(widths.values())), strict=True))
        [zeros] = _places(flags, [widths.get("-", [0] * len(members))])
        own_numbers, own_flags = [], []
        for number, member in enumerate(members):
            made = (places[block][number] for block in (*member.relations.pairs, "tables", "deviations"))
            own_numbers.append(
                np.concatenate([np.arange(numbers) if member.numbers is None else member.numbers, *made])
            )
            own_flags.append(
                np.concatenate([np.arange(flags) if member.flags is None else member.flags, zeros[number]])
            )
        self._numbers, self._flags = stacked(own_numbers).astype(int), stacked(own_flags).astype(int)
        centre, scale = stacked([member.centre for member in members]), stacked([member.scale for member in members])
        reach = np.array([[member.reach] for member in members])
        self._scaling = NumericFeatures(self._relations, [], centre, scale, reach)  # type: ignore[arg-type]

    def apply(self, encoded: Encoded) -> tuple[np.ndarray, np.ndarray]:
        """As `NumericFeatures.apply`, with the members as a first axis. The padding holds any finite values."""
        values, zeros = self._relations.apply(NUMPY.xp, encoded.numbers)
        if self._lookups:
            slots = np.array(encoded.slots).T
            values += [lookup(encoded.numbers, slots) for lookup in self._lookups]
        raw = np.concatenate([encoded.numbers, *values], axis=1).take(self._numbers, 1)
        flags = np.concatenate([encoded.flags, *zeros], axis=1, dtype=np.float32).take(self._flags, 1)
        return self._scaling.scaled(NUMPY, raw).swapaxes(0, 1), flags.swapaxes(0, 1)


def _places(start: int, widths: list[list[int]]) -> list[list[np.ndarray]]:
    """The columns of blocks that follow each other from `start` on, in the nesting of their widths."""
    ends = start + np.cumsum(widths).reshape(len(widths), -1)
    return [list(map(np.arange, stops - sizes, stops)) for stops, sizes in zip(ends, widths, strict=True)]


class _Tables:
    """Target encodings as one, each with a range of keys of its own."""

    def __init__(self, tables: Sequence[TargetEncoding]) -> None:
        categories = np.eye(1 + max(max(table.categories) for table in tables), dtype=np.int64)
        self._strides = np.array([cell_keys(list(categories[list(t.categories)]), t.sizes) for t in tables]).T
        ends = np.cumsum([_span(table) for table in tables])
        self._starts = np.r_[0, ends[:-1]]
        # A range's last key stands for a cell never seen, as its table's last row does.
        ranges = zip(tables, self._starts, ends, strict=True)
        self._keys = np.concatenate([np.append(table.cells.keys + start, end - 1) for table, start, end in ranges])
        self._unseen = self._keys.searchsorted(ends - 1)
        self._table = np.concatenate([table.table for table in tables])

    def __call__(self, _numbers: np.ndarray, slots: np.ndarray) -> np.ndarray:
        keys = slots[:, : len(self._strides)] @ self._strides + self._starts
        found = self._keys.searchsorted(keys)
        rows = np.where(self._keys.take(found, mode="clip") == keys, found, self._unseen)
        return self._table.take(rows, 0).reshape(len(slots), -1)


def _span(table: TargetEncoding) -> int:
    return prod(table.sizes) + 1


class _Deviations:
    def __init__(self, deviations: Sequence[Deviation]) -> None:
        quantities = [deviation.quantity for deviation in deviations]
        # A single number is taken twice, and the second is not subtracted.
        self._numbers = np.array([(*quantity.numbers, *quantity.numbers)[:2] for quantity in quantities]).T
        self._units = np.array([(*quantity.units, *quantity.units)[:2] for quantity in quantities]).T
        self._is_ratio = np.array([len(quantity.numbers) == 2 for quantity in quantities])
        self._linear = np.array([quantity.linear for quantity in quantities])
        self._categories = np.array([deviation.category for deviation in deviations])
        self._starts = np.cumsum([0, *(len(deviation.table) for deviation in deviations[:-1])])
        self._usual, self._known = np.concatenate([deviation.table for deviation in deviations]).T.copy()

    def __call__(self, numbers: np.ndarray, slots: np.ndarray) -> np.ndarray:
        values = numbers.take(self._numbers, 1) / self._units
        first, second = np.where(self._linear, values, log_size(np, values)).swapaxes(0, 1)
        cells = slots.take(self._categories, 1) + self._starts
        return (first - self._is_ratio * second - self._usual.take(cells)) * self._known.take(cells)
