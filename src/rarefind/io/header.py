"""Finding the row of column names, and making the names usable."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_high

from rarefind.columns.cells import fold, trim

HEAD_ROWS = 100  # How far down the header may lie.


def column_names(cells: Iterable[object]) -> list[str]:
    """Trimmed and unique: a blank name becomes column_3, and a second "amount" becomes amount_2."""
    given = ["" if cell is None else trim(str(cell)) for cell in cells]
    taken = set(given)
    repeats: Counter[str] = Counter()
    names = []
    for place, name in enumerate(given, 1):
        repeats[name] += 1
        if not name or repeats[name] > 1:
            stem, number = (name, repeats[name]) if name else ("column", place)
            while (name := f"{stem}_{number}") in taken:
                number += 1
            taken.add(name)
        names.append(name)
    return names


def find_header(rows: Sequence[Sequence[str]], expect: Sequence[str]) -> int:
    """The place of the header among a table's first rows, which may begin with titles, notes or codes.

    It is the row with the most expected names, or else the first that is about as wide as the table.
    """
    folded = [[fold(cell) for cell in row] for row in rows]
    # A blank first cell counts, as it heads the index of a saved data frame.
    widths = [1 + sum(map(bool, row[1:])) if any(row) else 0 for row in folded]
    usual = median_high([width for width in widths if width] or [0])
    wide = [place for place, width in enumerate(widths) if width > usual / 2] or [0]
    wanted = set(map(fold, expect))

    def names_in(place: int) -> int:
        # A name that comes again under itself is a value, as when the user gives a class in place of its column.
        row, others = folded[place], [other for other in folded[place + 1 :] if other != folded[place]]
        if place > wide[0] and _numbers_in(row) > max(_numbers_in(folded[wide[0]]), len(wanted & set(row)) - 1):
            return 0
        return sum(
            cell in wanted and (place <= wide[0] or not any(other[at : at + 1] == [cell] for other in others))
            for at, cell in enumerate(row)
        )

    best = max(range(len(rows)), key=lambda place: (names_in(place), widths[place]), default=0)
    return best if rows and names_in(best) else wide[0]


def names_found(row: Sequence[str], expect: Sequence[str]) -> int:
    return len(set(map(fold, row)) & set(map(fold, expect)))


def _numbers_in(row: Sequence[str]) -> int:
    return sum(cell.replace(".", "", 1).isdigit() for cell in row)
