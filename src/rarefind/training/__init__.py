"""From a labelled table to a model. `train.py` is the way in."""
