"""Find the rare rows that matter."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rarefind.errors import RarefindError

if TYPE_CHECKING:
    from rarefind.classifier.estimator import Classifier
    from rarefind.classifier.functions import backtest, compare, load
    from rarefind.cluster import connect
    from rarefind.io.open import open_table
    from rarefind.recipe import load_recipe
    from rarefind.search.suggest import suggest
    from rarefind.simulate import simulated_log, simulated_payments

__all__ = [
    "Classifier",
    "RarefindError",
    "backtest",
    "compare",
    "connect",
    "load",
    "load_recipe",
    "open_table",
    "simulated_log",
    "simulated_payments",
    "suggest",
]
_HOMES = {
    "Classifier": "classifier.estimator",
    "backtest": "classifier.functions",
    "compare": "classifier.functions",
    "connect": "cluster",
    "load": "classifier.functions",
    "load_recipe": "recipe",
    "open_table": "io.open",
    "simulated_log": "simulate",
    "simulated_payments": "simulate",
    "suggest": "search.suggest",
}


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and the command line never needs it.
    if name not in _HOMES:
        raise AttributeError(f"module 'rarefind' has no attribute {name!r}")
    return getattr(import_module(f"rarefind.{_HOMES[name]}"), name)
