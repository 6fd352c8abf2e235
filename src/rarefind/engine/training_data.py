"""What the members of an ensemble are trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarefind.engine.class_balance import ClassBalance
from rarefind.features.encoding import Encoded
from rarefind.features.numeric import FittedFeatures
from rarefind.recipe import Recipe
from rarefind.sampling.rows import Rows
from rarefind.sampling.splits import Split


@dataclass(frozen=True)
class TrainingData:
    recipe: Recipe
    rows: Rows
    encoded: Encoded
    split: Split
    features: list[FittedFeatures]  # one per member
    balance: ClassBalance
    rare: list[int]

    @cached_property
    def labels(self) -> np.ndarray:
        """Class numbers, or a (rows, tags) array of flags."""
        return self.rows.y if self.rows.tags is None else self.rows.tags > 0

    @cached_property
    def tuning_rare_rows(self) -> int:
        return int(np.isin(self.rows.y[self.split.tune.any(0)], self.rare).sum())
