"""From models and a labelled table to their figures."""
