"""Find the rare rows that matter."""

from typing import TYPE_CHECKING, Any

from rarefind.errors import RarefindError

if TYPE_CHECKING:
    from rarefind.classifier import Classifier, backtest, compare, load

__all__ = ["Classifier", "RarefindError", "backtest", "compare", "load"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and the command line never needs it.
    if name in ("Classifier", "backtest", "compare", "load"):
        from rarefind import classifier

        return getattr(classifier, name)
    raise AttributeError(f"module 'rarefind' has no attribute {name!r}")
