"""Telling whole numbers that name things (postcodes, staff numbers) from those that measure them."""

import numpy as np


def why_codes(values: np.ndarray, y: np.ndarray) -> str:
    return ""
