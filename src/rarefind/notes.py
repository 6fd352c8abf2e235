"""A note is a code and its values. Each language words it, from the templates in `wording/`."""

import tomllib
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any, Self

from pydantic_core import core_schema

from rarefind.errors import RarefindError, did_you_mean

LANGUAGES = ("en", "ja")


class Note(str):
    """As a string it is the English wording, which is what the terminal and `--json` show."""

    code: str
    values: dict[str, Any]

    def __new__(cls, code: str, /, **values: Any) -> Self:
        values = {name: value.item() if hasattr(value, "item") else value for name, value in values.items()}
        note = super().__new__(cls, _Wording("en").format(templates()[code]["en"], **values))
        note.code, note.values = code, values
        return note

    @classmethod
    def of(cls, text: str) -> "Note":
        """The note that is exactly this text, such as a preset's description, or else the text as it stands."""
        codes = (code for code, template in templates().items() if template["en"] == text and "{" not in text)
        return next(map(cls, codes), cls("verbatim", text=text))

    def worded(self, lang: str) -> str:
        return _Wording(lang).format(templates()[self.code][lang], **self.values)

    def then(self, sentence: "Note") -> "Note":
        return Note("both", first=self, second=sentence)

    def to_dict(self) -> dict[str, Any]:
        values = {name: value.to_dict() if isinstance(value, Note) else value for name, value in self.values.items()}
        return {"code": self.code, "values": values}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Note":
        values = {
            name: cls.from_dict(value) if isinstance(value, dict) else value for name, value in stored["values"].items()
        }
        return cls(stored["code"], **values)

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.code,), self.values

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        serializer = core_schema.plain_serializer_function_ser_schema(cls.to_dict)
        return core_schema.no_info_plain_validator_function(cls.from_dict, serialization=serializer)


class _Wording(Formatter):
    """`{count:row}` gives "1 row" or "2 rows". A value that is already a string keeps its spelling."""

    def __init__(self, lang: str) -> None:
        self._lang = lang

    def format_field(self, value: Any, spec: str) -> str:
        if isinstance(value, Note):
            return value.worded(self._lang)
        if len(spec) > 1 and spec[0].isalpha():
            return f"{self.format_field(value, ',')} {spec}{'' if str(value) == '1' else 's'}"
        return value if isinstance(value, str) else format(value, spec)


@cache
def templates() -> dict[str, dict[str, str]]:
    """By code, then language."""
    files = sorted(Path(__file__).with_name("wording").glob("*.toml"))
    return {code: texts for file in files for code, texts in tomllib.loads(file.read_text("utf-8")).items()}


def check_language(lang: str) -> str:
    if lang not in LANGUAGES:
        raise RarefindError(f"There is no language {lang!r}. {did_you_mean(str(lang), LANGUAGES)}")
    return lang
