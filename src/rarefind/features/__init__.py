"""NumPy columns to the arrays that a network reads. The arithmetic is on the Array API, so it also exports."""
