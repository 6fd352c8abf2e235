"""The recipes that a comparison names: each one given, at every combination of the varied settings."""

import json
from collections.abc import Mapping, Sequence
from itertools import count, product
from pathlib import PurePath
from typing import Any

from rarefind.errors import RarefindError
from rarefind.recipe import Recipe, load_recipe, parse_setting


def variants(
    sources: Sequence[str], varied: Mapping[str, Sequence[Any]], settings: Mapping[str, Any], effort: str = "normal"
) -> dict[str, Recipe]:
    """By name, in order."""
    if "sampling.rows" in varied:
        raise RarefindError("sampling.rows cannot be varied, because the recipes are compared on the same rows.")
    recipes: dict[str, Recipe] = {}
    for source, *values in product(sources or ["default"], *varied.values()):
        changes = dict(zip(varied, values, strict=True))
        words = [PurePath(str(source)).name] if len(sources) > 1 or not changes else []
        name = " ".join(words + [f"{key}={_spelled(value)}" for key, value in changes.items()])
        free = next(numbered for n in count(1) if (numbered := name if n == 1 else f"{name} ({n})") not in recipes)
        recipes[free] = load_recipe(source, effort).with_settings({**settings, **changes})
    return recipes


def parse_sweeps(sweeps: Sequence[str]) -> dict[str, list[Any]]:
    """Each is as typed: `dropout=0,0.25,0.5`."""
    if len(varied := dict(map(_parse_sweep, sweeps))) < len(sweeps):
        raise RarefindError("A setting is varied twice. List all its values in one --vary.")
    return varied


def _parse_sweep(sweep: str) -> tuple[str, list[Any]]:
    key, _, text = (part.strip() for part in sweep.partition("="))
    if not text.strip(", "):
        raise RarefindError(f"Write --vary as KEY=A,B, such as dropout=0,0.25,0.5, not {sweep!r}.")
    # As one TOML array, so that `layers=[8],[8,8]` is two values; failing that, some are bare words.
    values = parse_setting(f"{key}=[{text}]")[1]
    return key, values if isinstance(values, list) else [parse_setting(f"{key}={word}")[1] for word in text.split(",")]


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
