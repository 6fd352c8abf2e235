"""Ids that are handed out in order. As a number, such an id tells how new its customer or device is."""

from dataclasses import replace

import numpy as np

from rarefind.columns.batch import Batch
from rarefind.columns.cells import categories, floats, unnamed
from rarefind.columns.column import Column
from rarefind.sampling.splits import stretches
from rarefind.training.dataset import Dataset
from rarefind.training.job import Job

MANY_VALUES = 200
LEAST_RECURRING = 0.2  # of the rare rows
EARLIER = 0.8  # of the rows


def with_serials_as_numbers(data: Dataset, job: Job) -> Dataset:
    """Where rare rows seldom share an id, it has little to recall as a category."""
    if job.like:  # An earlier model's columns are taken as they are.
        return data
    # The latest stretch will evaluate the model, so its labels have no say.
    is_rare = np.isin(data.rows.y, data.rare) & (stretches(data.time, data.rows.weight, np.array([EARLIER])) == 0)
    for name in [c.name for c in data.columns if c.kind == "category" and c.name not in job.task.types]:
        if unnamed(data.typed[name]).filter(is_rare).is_duplicated().sum() < LEAST_RECURRING * is_rare.sum():
            data = as_serial(data, name) or data
    return data


def as_serial(data: Dataset, name: str) -> Dataset | None:
    """The dataset with this column as a number, if it has many values and new ones keep rising."""
    cells = categories(unnamed(data.rows.raw[name]))
    numbers, (early, late) = floats(cells), np.nanquantile(data.time, (0.25, 0.75))
    if np.isnan(numbers).sum() > (cells == "").sum() or not has_many_values(np.nan_to_num(numbers)):
        return None
    if (numbers[data.time >= late] > np.fmax.reduce(numbers[data.time <= early])).mean() <= 0.01:
        return None
    columns = [Column(name, "number") if column.name == name else column for column in data.columns]
    return replace(data, columns=columns, typed=Batch(data.typed | {name: numbers}))


def has_many_values(keys: np.ndarray) -> bool:
    """Whether two rows seldom share a key, of which 0 is none. A few big apps among many small ones are not many."""
    counts = np.unique_counts(keys[keys != 0]).counts
    return bool((counts * (counts - 1)).sum() * MANY_VALUES < counts.sum() ** 2)
