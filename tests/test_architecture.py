"""A package imports only from those above it, as docs/architecture.md lists them."""

import ast
import re
from pathlib import Path

import rarefind
from rarefind.notes import LANGUAGES, templates

ORDER = [
    *(
        "errors",
        "limits",
        "arrays",
        "parallel",
        "atomic",
        "progress",
        "notes",
        "durations",
        "simulate",
        "recipe",
        "goal",
        "task",
    ),
    *("metrics", "columns", "io", "history", "sampling", "features", "network", "decide", "results", "model"),
    *("engine", "toolkit", "explain", "checks", "export", "scoring", "evaluation", "drift", "training", "search"),
    *("report", "serve", "cluster", "classifier", "cli", "__init__", "__main__"),
]
SOURCE = Path(rarefind.__file__).parent


def imports():
    """Each module's package, and the parts of a name that it imports."""
    for path in SOURCE.rglob("*.py"):
        package = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((package, (prefix + alias.name).split(".")) for alias in node.names)


def test_imports_run_one_way():
    ours = {(package, name[1]) for package, name in imports() if name[0] == "rarefind"}
    assert len(ours) > 50
    assert not {(package, other) for package, other in ours if ORDER.index(other) > ORDER.index(package)}


def test_only_the_engine_imports_jax():
    assert {package for package, name in imports() if name[0] in ("jax", "optax", "equinox")} == {"engine"}


def test_every_note_has_the_same_gaps_in_every_language():
    for code, texts in templates().items():
        gaps = [set(re.findall(r"{(\w+)", texts[lang])) for lang in LANGUAGES]
        assert gaps[0] == gaps[1], code
