"""Numbers as people write them: 1,234.5, 1.234,5, $ 12, (40), 7%, 12 kg.

Most cells show their own decimal mark. Only the likes of 1,234 and 1.234 need evidence from other cells.
"""

import re

import polars as pl

from rarefind.columns.cells import folded

OTHER_MARK = {".": ",", ",": "."}

_CODES = "usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|brl|mxn|sek|nok|dkk|pln|rub|kr|zł|kč|руб|円|元|원"
_CURRENCY = rf"(?:(?:us|[acr])?\p{{Sc}}|(?:{_CODES})\.?)"
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
# The pairs of digits are India's lakhs and crores.
_WRITTEN_WITH = {
    ".": r"^[+-]?(?:\d*|[1-9]\d{0,2}(?:(?:,\d{3})*|(?:,\d{2})*),\d{3})(?:\.\d*)?(?:e[+-]?\d+)?$",
    ",": r"^[+-]?(?:\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?(?:e[+-]?\d+)?$",
}


class Numerals:
    """Cells stripped down to sign, digits and marks, before the decimal mark is known."""

    def __init__(self, cells: pl.Series, unit: str = "") -> None:
        text = folded(cells)
        self.percent = text.str.contains("%", literal=True)
        if text.str.contains(r"[^0-9.,-]|-$").any():
            text = _undecorated(text, unit)
        self.text = text
        self.unclear = text.filter(text.str.contains(_EITHER_WAY))
        self._fits = {mark: text.str.contains(pattern) for mark, pattern in _WRITTEN_WITH.items()}

    def decimal_mark(self) -> str | None:
        """The mark that these cells show to be the decimal one, if they do."""
        point, comma = self._fits["."], self._fits[","]
        points, commas = (point & ~comma).sum(), (comma & ~point).sum()
        if points or commas:
            return "." if points >= commas else ","
        # Decimals would vary in length, or else appear on every value; thousands marks appear only from 1,000 up.
        small = self.text.filter(self.text.str.contains(r"^[1-9]\d{0,2}$"))
        if self.unclear.n_unique() >= 10 and small.n_unique() >= 3:
            return OTHER_MARK[mark_in(self.unclear[0])]
        return None

    def has_thousands(self, decimal: str) -> bool:
        return (self._fits[decimal] & self.text.str.contains(OTHER_MARK[decimal], literal=True)).any()

    def values(self, decimal: str) -> pl.Series:
        """Float64, null where missing or unreadable. `decimal` decides only the cells that read either way."""
        text = pl.lit(self.text)

        def read_with(mark: str) -> pl.Expr:
            return text.str.replace_all(OTHER_MARK[mark], "", literal=True).str.replace(",", ".", literal=True)

        other = OTHER_MARK[decimal]
        plain = pl.when(self._fits[decimal]).then(read_with(decimal)).when(self._fits[other]).then(read_with(other))
        number = plain.otherwise(text).cast(pl.Float64, strict=False)
        return pl.select(pl.when(self.percent).then(number / 100).otherwise(number)).to_series()


def may_hide_thousands(cells: pl.Series) -> bool:
    """A quick look at strings that cast cleanly, for the case where every point is followed by three digits."""
    top = cells.head(100)
    pointed = top.filter(top.str.contains(".", literal=True))
    return not pointed.is_empty() and pointed.str.contains(_EITHER_WAY).all()


def mark_in(numeral: str) -> str:
    return "," if "," in numeral else "."


def shared_unit(cells: pl.Series) -> str:
    """The unit, such as kg, that follows the number in every cell; or else ""."""
    units = folded(cells).drop_nulls().str.extract(r"^[+-]?\d[\d.,' ]*([\p{L}°][\p{L}°/]{0,7}[23]?)$")
    return units[0] if units.n_unique() == 1 and not units.has_nulls() else ""


def _undecorated(text: pl.Series, unit: str) -> pl.Series:
    if unit:
        text = text.str.replace(rf"\s?{re.escape(unit)}$", "")
    return (
        text.str.replace("^[−–]", "-")
        .str.replace(rf"^([(+-]?)\s?(?:{_CURRENCY}|%)\s*([(+.\d-])", "${1}${2}")
        .str.replace(rf"([\d)-])\s*(?:{_CURRENCY}|%)(\)?)$", "${1}${2}")
        .str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", "-${1}${2}")
        .str.replace(
            r"^([+-]?\d{1,3})[ '’](\d{3})(?:[ '’](\d{3}))?(?:[ '’](\d{3}))?([.,]\d+)?$", "${1}${2}${3}${4}${5}"
        )
    )
