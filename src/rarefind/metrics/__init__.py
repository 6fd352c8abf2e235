"""Weighted curves, scores and intervals, in NumPy. A weight is the number of rows that a row stands for."""
