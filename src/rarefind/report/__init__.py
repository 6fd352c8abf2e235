"""Results in a terminal and as pages. Importing this registers each kind of result's page."""

from rarefind.report import backtest, comparison, drift, results

__all__ = ["backtest", "comparison", "drift", "results"]
