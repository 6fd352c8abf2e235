"""Self-contained pages. A page is `pages/NAME.html`, which extends `base.html`, with its words in `pages/NAME.toml`."""

from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined

from rarefind.atomic import cache_folder
from rarefind.report.formats import decimal, percent, visible, whole
from rarefind.report.plots import Axis, points
from rarefind.report.wording import PAGES, Wording


def render_page(page: str, lang: str = "en", **context: Any) -> str:
    """In the template, `t("key", gap=...)` gives a string, and `t.note(note)` a note or check, in `lang`."""
    return _environment().get_template(f"{page}.html").render(t=Wording(page, lang), lang=lang, **context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(PAGES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        # Compiling a page takes ten times as long as filling it in.
        bytecode_cache=FileSystemBytecodeCache(str(folder), "page-%s") if (folder := cache_folder()) else None,
    )
    environment.filters |= {"decimal": decimal, "percent": percent, "whole": whole, "css_string": _css_string}
    environment.globals |= {"axis": Axis.covering, "points": points, "zip": zip, "asset": _asset}
    return environment


def _as_text(value: Any) -> Any:
    return visible(value) if type(value) is str and not value.isprintable() else value


def _css_string(text: str) -> str:
    return "'" + "".join(char if char.isalnum() or char == " " else f"\\{ord(char):x} " for char in text) + "'"


def _asset(name: str) -> str:
    return (PAGES / name).read_text("utf-8")
