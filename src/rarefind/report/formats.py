"""How figures and users' text are written, in the terminal and on a page."""

import unicodedata

MISSING = "n/a"


def visible(text: object) -> str:
    """Control characters are spelled out, as are the marks that would reverse the text around them."""
    return "".join(repr(char)[1:-1] if _acts(char) else char for char in str(text))


def _acts(char: str) -> bool:
    return unicodedata.category(char) in ("Cc", "Cs") or "\u202a" <= char <= "\u202e" or "\u2066" <= char <= "\u2069"


def decimal(value: float | None, places: int = 3) -> str:
    return MISSING if value is None else f"{value:.{places}f}"


def whole(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}"


def percent(share: float | None) -> str:
    """With enough digits that a rare event never reads as 0%, nor a near miss as 100%."""
    if share is None:
        return MISSING
    margin = min(share, 1 - share)
    places = 0 if margin < 1e-9 else next((n for n in range(1, 6) if margin >= 10.0 ** -(n + 1)), 6)
    return f"{share:.{places}%}"
