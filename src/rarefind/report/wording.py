"""A page's words in each language.

A strings file is TOML. Each key has one text per language, with named gaps: `title.en`, `title.ja`. Notes and checks
reach a page as finished English, so the table `[sentences.ja]` maps their patterns, with numbered gaps, to Japanese.
"""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from rarefind.errors import RarefindError, did_you_mean

PAGES = Path(__file__).with_name("pages")
LANGUAGES = ("en", "ja")


def check_language(lang: str) -> None:
    if lang not in LANGUAGES:
        raise RarefindError(f"There is no language {lang!r}. {did_you_mean(str(lang), LANGUAGES)}")


@cache
def _strings(name: str) -> dict[str, Any]:
    path = PAGES / f"{name}.toml"
    return tomllib.loads(path.read_text("utf-8")) if path.is_file() else {}


class Wording:
    """The shared strings and those of one page, which come first."""

    def __init__(self, page: str, lang: str = "en") -> None:
        check_language(lang)
        self._lang, self._page = lang, page
        self._strings = _strings("base") | _strings(page)

    def __call__(self, key: str, /, **gaps: object) -> str:
        return self._strings[key][self._lang].format(**gaps)

    def sentence(self, english: str) -> str:
        """A note, reason or check in this language. One that has no translation stays in English."""
        if self._lang == "en":
            return english
        for name in (self._page, "sentences"):
            for pattern, translation in _strings(name).get("sentences", {}).get(self._lang, {}).items():
                if found := re.fullmatch(_expression(pattern), english, re.DOTALL):
                    rest = found.groupdict().get("rest")
                    return translation.format(*found.groups()) + (self.sentence(rest) if rest else "")
        return english


def _expression(pattern: str) -> str:
    """`{}` stands for any text, and `(s)` for a plural that may be there. A sentence may be followed by more."""
    expression = re.escape(pattern).replace(r"\{\}", "(.*?)").replace(r"\(s\)", "s?")
    return expression + "(?: (?P<rest>.+))?" * pattern.endswith(".")
