"""Layers and the forward pass, on the Array API: JAX runs them to train, NumPy to score, ndonnx to export."""
