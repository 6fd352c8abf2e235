"""Finding the row of column names, and making the names usable."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import median_high

from rarefind.columns.cells import MISSING_MARKS, fold, trim
from rarefind.io.values import valid_text

HEAD_ROWS = 100  # How far down the header may lie.
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?")
_UNIT = re.compile(
    r"[(\[].+[)\]]|.*[%‰°$€£¥円元].*|[a-zμ]{1,5}[23]?/[a-zμ]{1,5}[23]?|[kmcμn]?(?:[gmlswvaj]|wh|hz|pa|b)[23]?|[cfkht]"
    r"|usd|eur|gbp|jpy|chf|cny|inr|lbs?|oz|ft|in|mi|mph|hpa|bar|psi|mmhg|[br]pm|ppm|deg|pcs|(?:count|unit|number|point)s?"
    r"|percent|dollars|euros|(?:sec|second|min|minute|hr|hour|day|week|month|yr|year)s?"
)


def column_names(cells: Iterable[object]) -> list[str]:
    """Trimmed and unique: a blank name becomes column_3, and a second "amount" becomes amount_2."""
    given = ["" if cell is None else trim(valid_text(str(cell))) for cell in cells]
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
    wanted, first = set(map(fold, expect)), [fold(cell) for cell in rows[0]] if rows else []
    if wanted and wanted <= set(first) and all(first[1:]) and len(first) == max(map(len, rows)):
        return 0  # No other row can have more names, or be wider.
    folded = [[fold(cell) for cell in row] for row in rows]
    # A blank first cell counts, as it heads the index of a saved data frame.
    widths = [1 + sum(map(bool, row[1:])) if any(row) else 0 for row in folded]
    usual = median_high([width for width in widths if width] or [0])
    wide = [place for place, width in enumerate(widths) if width > usual / 2] or [0]

    def names_in(place: int) -> int:
        if wanted.isdisjoint(row := folded[place]):
            return 0
        # A name that comes again under itself is a value, as when the user gives a class in place of its column.
        others = [other for other in folded[place + 1 :] if other != row]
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


def lacks_header(rows: Sequence[Sequence[str]], header: int, expect: Sequence[str]) -> bool:
    """Whether the likeliest header is just another row of data."""
    names = [fold(cell) for cell in rows[header]]
    by_place = expect and all(re.fullmatch(r"column_\d+", name) for name in expect)
    if by_place and not names_found(column_names(names), expect):
        return True
    if not (numbers := list(filter(_NUMBER.fullmatch, names))):
        return False
    columns = _columns([*rows[:header], *rows[header + 1 :]], len(names))
    over_numbers = [name for name, cells in zip(names, columns, strict=True) if _are_numbers(cells)]
    if not 0 < _numbers_in(over_numbers) == sum(name not in MISSING_MARKS for name in over_numbers):
        return False
    # Numbers can be names too: 0, 1, 2 as pandas gives them, or any that the user or the model asks for.
    is_counting = len(numbers) > 1 and numbers in ([str(first + n) for n in range(len(numbers))] for first in (0, 1))
    if is_counting and not by_place:
        return False
    wanted = set(map(fold, expect))
    unique = {name for name, cells in zip(names, columns, strict=True) if name not in cells} & wanted
    is_first = header == find_header(rows, ())
    return names_found(names, expect) < 2 and not any(is_first or not _NUMBER.fullmatch(name) for name in unique)


def starts_with_units(rows: Sequence[Sequence[str]], width: int) -> bool:
    """Whether the first of the rows below a header gives the columns' units or describes them. In doubt it is data."""
    if rows and width > 1 and all(re.fullmatch(r"-+", trim(cell)) for cell in rows[0]) and "---" in ",".join(rows[0]):
        return True  # A ruled line, as database clients print.
    if len(rows) < 3 or width < 2:
        return False
    if any(cell not in MISSING_MARKS and cell[0] in "0123456789<>" for cell in map(fold, rows[0][:width])):
        return False
    pairs = zip(map(fold, rows[0]), _columns(rows[1:], width), strict=False)
    filled = [(cell, below) for cell, below in pairs if cell not in MISSING_MARKS]
    if any(shape(cell) in map(shape, below) for cell, below in filled):
        return False
    over_numbers = [cell for cell, below in filled if _are_numbers(below)]
    if any(re.search(r"\d", cell) and cell[0] not in "([" and not _UNIT.fullmatch(cell) for cell in over_numbers):
        return False
    cells = {cell for cell, _ in filled}
    is_described = len(cells) == width > 2 and len(over_numbers) > 1 and sum(" " in cell for cell in cells) > width / 2
    return is_described or sum(bool(_UNIT.fullmatch(cell)) for cell in over_numbers) >= max(1, len(over_numbers) / 2)


def shape(cell: str) -> str:
    """What the cells of one column tend to share: all but their digits."""
    return re.sub(r"-?\d+([.,]\d+)*", "0", fold(cell))


def _columns(rows: Sequence[Sequence[str]], width: int) -> list[list[str]]:
    return [[fold(row[place]) for row in rows if place < len(row)] for place in range(width)]


def _are_numbers(cells: Sequence[str]) -> bool:
    """Perhaps with a currency or a percent sign."""
    filled = [cell for cell in cells if cell not in MISSING_MARKS]
    return _numbers_in([re.sub(r"[^\w.,+-]", "", cell) for cell in filled]) > 0.9 * len(filled)


def _numbers_in(cells: Sequence[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
