"""Results in a terminal and as pages. Importing this registers each kind of result's page."""

from rarefind.report import comparison, drift, results

__all__ = ["comparison", "drift", "results"]
