"""Finding the row of column names, and making the names usable."""

from collections.abc import Iterable

from rarefind.data.cells import trim


def column_names(cells: Iterable[object]) -> list[str]:
    """Trimmed and unique: a blank name becomes column_3, and a second "amount" becomes amount_2."""
    given = ["" if cell is None else trim(str(cell)) for cell in cells]
    taken = set(given)
    names: dict[str, None] = {}
    for place, name in enumerate(given, 1):
        if not name or name in names:
            stem, number = (name, 2) if name else ("column", place)
            while (name := f"{stem}_{number}") in taken:
                number += 1
            taken.add(name)
        names[name] = None
    return list(names)
