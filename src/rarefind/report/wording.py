"""A page's words in each language.

A strings file is TOML. Each key has one text per language, with named gaps: `title.en`, `title.ja`.
"""

import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from rarefind.notes import Note, check_language

PAGES = Path(__file__).with_name("pages")


@cache
def _strings(name: str) -> dict[str, Any]:
    return tomllib.loads((PAGES / f"{name}.toml").read_text("utf-8"))


class Wording:
    """The shared strings and those of one page, which come first."""

    def __init__(self, page: str, lang: str = "en") -> None:
        check_language(lang)
        self._lang = lang
        self._strings = _strings("base") | _strings(page)

    def __call__(self, key: str, /, **gaps: object) -> str:
        return self._strings[key][self._lang].format(**gaps)

    def join(self, sentences: Iterable[str]) -> str:
        return ("" if self._lang == "ja" else " ").join(filter(None, sentences))

    def note(self, note: str) -> str:
        """A note in this language. Any other text is the user's, and stays as it is."""
        return note.worded(self._lang) if isinstance(note, Note) else note
