"""Losses, the loop and stopping. No other package imports JAX."""
