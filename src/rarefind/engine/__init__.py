"""Training networks: losses, the compiled epoch, the loop and stopping. No other package imports JAX."""
