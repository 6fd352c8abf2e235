"""Numbers as people write them: 1,234.5, 1.234,5, $ 12, (40), 7%, 12 kg.

Most cells show their own decimal mark. Only the likes of 1,234 and 1.234 need evidence from other cells.
"""

import re
from collections import Counter

import numpy as np
import polars as pl

from rarefind.columns.cells import floats, folded, mostly

OTHER_MARK = {".": ",", ",": "."}

_CODES = "usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|brl|mxn|sek|nok|dkk|pln|rub|kr|zł|kč|руб|円|元|원"
_CURRENCY = rf"(?:(?:us|[acr])?\p{{Sc}}|(?:{_CODES})\.?)"
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_AMBIGUOUS_LINES = re.compile(_AMBIGUOUS, re.MULTILINE)
# The pairs of digits are India's lakhs and crores.
_WRITTEN_WITH = {
    ".": r"^[+-]?(?:\d*|[1-9]\d{0,2}(?:(?:,\d{3})*|(?:,\d{2})*),\d{3})(?:\.\d*)?$",
    ",": r"^[+-]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?$",
}
_WITH_UNIT = r"^[+-]?\d[\d.,' ]*([a-z[^\x00-\x7f]][a-z/[^\x00-\x7f]]{0,7}[23]?)$"
_SCIENTIFIC = r"^([+-]?\d*),(\d+e[+-]?\d+)$"


class Numerals:
    """Cells stripped down to sign, digits and marks, before the decimal mark is known."""

    def __init__(self, cells: pl.Series, unit: str = "") -> None:
        text = folded(cells)
        self._percent = text.str.contains("%", literal=True)
        self.text = _undecorated(text, unit) if text.str.contains(r"[^0-9.,-]|-$").any() else text
        self._fits = {mark: self.text.str.contains(pattern) for mark, pattern in _WRITTEN_WITH.items()}
        self._ambiguous = self.text.str.contains(_AMBIGUOUS)

    def votes(self) -> Counter[str | None]:
        """How many cells show each decimal mark, and how many (None) read differently with each."""
        votes = Counter[str | None]({mark: int(self._only_with(mark).sum()) for mark in OTHER_MARK})
        ambiguous = self.text.filter(self._ambiguous)
        votes[None] = len(ambiguous)
        # Decimals would vary in length, or else appear on every value; thousands marks appear only from 1,000 up.
        if ambiguous.n_unique() >= 10 and len(ambiguous) > 50 * (votes["."] + votes[","]):
            units = floats(self.text.filter(self.text.str.contains(r"^\d{1,3}$")))
            hundreds = units[units > 10 * np.median(floats(ambiguous.str.replace(",", ".", literal=True)))]
            # One value that keeps coming, such as 999, is a code for a gap.
            if len(hundreds) > 2 + len(ambiguous) / 20 and len(set(hundreds)) > 2:
                for mark, decimal in OTHER_MARK.items():
                    votes[decimal] += int(ambiguous.str.contains(mark, literal=True).sum())
        return votes

    def has_thousands(self, decimal: str) -> bool:
        return self._grouped(decimal).any()

    def misfits(self, decimal: str, thousands: str) -> pl.Series:
        """The cells that contradict a known thousands mark, or that need one and it is not known."""
        return self._only_with(thousands) if thousands else self._ambiguous & self._grouped(decimal)

    def values(self, decimal: str) -> pl.Series:
        """Float64, null where missing or unreadable. `decimal` decides only the ambiguous cells."""
        text, other = pl.lit(self.text), OTHER_MARK[decimal]

        def read_with(mark: str) -> pl.Expr:
            return text.str.replace_all(OTHER_MARK[mark], "", literal=True).str.replace(",", ".", literal=True)

        plain = pl.when(self._fits[decimal]).then(read_with(decimal)).when(self._fits[other]).then(read_with(other))
        number = plain.otherwise(text.str.replace(_SCIENTIFIC, "${1}.${2}")).cast(pl.Float64, strict=False)
        return pl.select(pl.when(self._percent).then(number / 100).otherwise(number)).to_series()

    def _only_with(self, decimal: str) -> pl.Series:
        return self._fits[decimal] & ~self._fits[OTHER_MARK[decimal]]

    def _grouped(self, decimal: str) -> pl.Series:
        return self._fits[decimal] & self.text.str.contains(OTHER_MARK[decimal], literal=True)


def may_hide_thousands(cells: pl.Series) -> bool:
    """For strings that cast cleanly: whether the first points are mostly followed by three digits."""
    pointed = [cell for cell in cells.head(100).to_list() if cell and "." in cell]
    if len(pointed) < 10 and (has_point := cells.str.contains(".", literal=True)).any():
        pointed = cells.filter(has_point).head(100).to_list()
    return len(_AMBIGUOUS_LINES.findall("\n".join(pointed))) > len(pointed) / 2


def may_be_numerals(text: pl.Series) -> bool:
    """For folded cells. It spares names such as c12 or shop_7 the trial of every notation."""
    return not mostly(text.str.contains(r"^[a-z][a-z_-]*[0-9]+$")) or text.str.contains(f"^{_CURRENCY}-?[0-9]").any()


def with_plain_numbers(frame: pl.DataFrame) -> pl.DataFrame:
    """Columns of strings as floats, where that loses nothing: no cell is a code, a gap's mark, or in any doubt."""
    strings = frame.select(pl.col(pl.String))
    numbers = strings.cast(pl.Float64, strict=False)
    are_codes = strings.select(pl.all().str.contains(r"^(?:0[0-9]|[0-9]{16})").any())
    return frame.with_columns(
        values
        for cells, values, is_code in zip(strings, numbers, are_codes, strict=True)
        if np.isfinite(values.to_numpy()).sum() == cells.count() and not (is_code[0] or may_hide_thousands(cells))
    )


def shared_unit(cells: pl.Series) -> str:
    """The unit (12 kg) or the symbol (Rs 12.50) that nearly every number has; or else ""."""
    text = folded(cells).drop_nulls()
    # C1042 and #7 are names, so letters and such signs count only in front of what is written like money.
    like_money = mostly(text.str.contains(r"\d[.,]\d\d\)?$")) or text.str.contains(r"\d,\d{3}\b").sum() > len(text) / 10
    symbol = r"[^\d\s(+-]{1,4}" if like_money else r"[^\d\s!-~\p{Han}≤≥]{1,4}|\?"
    for pattern in (_WITH_UNIT, rf"^[(+-]?({symbol})\s?-?\d[\d.,' ]*\)?$"):
        units = text.str.extract(pattern).fill_null("")
        if len(units) and (unit := units.mode().sort()[0]) and mostly(units == unit):
            return str(unit)
    return ""


def _undecorated(text: pl.Series, unit: str) -> pl.Series:
    text = text.str.replace(rf"^(?:{_CURRENCY}\s*-|-\s*{_CURRENCY})$", "0")  # Accountants write zero as a dash.
    if unit:
        text = text.str.replace(r"^([(+-]?){0}\s?|\s?{0}$".format(pl.escape_regex(unit)), "${1}")
    return (
        text.str.replace("^[−–]", "-")
        .str.replace(rf"^([(+-]?)\s?(?:{_CURRENCY}|%)\s*([(+.\d-])", "${1}${2}")
        .str.replace(rf"([\d)-])\s*(?:{_CURRENCY}|%)(\)?)$", "${1}${2}")
        .str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", "-${1}${2}")
        .str.replace(
            r"^([+-]?\d{1,3})[ '’](\d{3})(?:[ '’](\d{3}))?(?:[ '’](\d{3}))?([.,]\d+)?$", "${1}${2}${3}${4}${5}"
        )
    )
