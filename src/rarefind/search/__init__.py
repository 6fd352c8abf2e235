"""The search for a rare class from a few examples: which rows to label next, and a model from those labels."""
