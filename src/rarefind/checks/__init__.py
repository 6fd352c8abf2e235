"""Findings that bear on whether to trust a result."""
