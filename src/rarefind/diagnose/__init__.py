"""Checks, explanations and drift."""
