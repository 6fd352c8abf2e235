"""The next rows to label, as a batch that a spreadsheet can fill in and hand back."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from rarefind.columns.cells import fold
from rarefind.columns.labels import Label
from rarefind.errors import RarefindError
from rarefind.io.open import open_table, table_of
from rarefind.parallel import one_blas_thread
from rarefind.sampling.labelling import CHANCE, LABEL, ROUND, ROW
from rarefind.search.answers import RARE, Answers
from rarefind.search.audit import USUAL_ROWS, draw_audit
from rarefind.search.features import Vectors
from rarefind.search.labels_file import LabelsFile
from rarefind.search.pool import Pool, open_pool
from rarefind.search.ranking import next_rows, rank
from rarefind.task import Task

USUAL_BATCH = 20


def suggest(
    pool: Any,
    labels: Any = None,
    *,
    positive: Label | None = None,
    count: int | None = None,
    audit: bool = False,
    describe: str | None = None,
    encoder: str | None = None,
    target: str = LABEL,
    id: str | None = None,
    use: Sequence[str] = (),
    drop: Sequence[str] = (),
    seed: int = 0,
) -> pl.DataFrame:
    """The next rows to label: their `row`, ids, an empty label and their cells.

    `pool` is a frame, a list of texts or a file's path. `labels` is a frame or a path, with an id or `row` (from 1) and
    the label; rare examples alone will do, and with `describe`, none. `audit` draws rows by known chances instead, from
    which `Classifier.fit(pool, target, labels=...)` gives honest figures. `count` is 20, or 200 for an audit.
    """
    if count is not None and not (isinstance(count, int | np.integer) and count > 0):
        raise RarefindError(f"count is a whole number above 0, not {count!r}.")
    use, drop = ([names] if isinstance(names, str) else names for names in (use, drop))
    task = Task(target, positive, id=id, use=tuple(use), drop=tuple(drop))
    table = open_table(pool) if isinstance(pool, str | os.PathLike) else table_of(pool, name="the pool")
    rows = open_pool(table, task, encoder or "")
    if labels is None or isinstance(labels, str | os.PathLike):
        file = LabelsFile.at(labels, rows, task)
    else:
        file = LabelsFile.of(table_of(labels, name="labels="), rows, task)
    return next_batch(rows, file, count, audit, describe, seed)


def next_batch(
    pool: Pool, file: LabelsFile, count: int | None, audit: bool, describe: str | None, seed: int
) -> pl.DataFrame:
    answers = file.answers
    positions, chances = pick(pool, answers, count, audit, description_of(pool, describe), seed)
    cells = pool.cells[positions]
    own = [name for name in cells.columns if fold(name) == ROW]
    # The pool's own column of this name is its id, or else makes way.
    numbers = [] if set(own) & set(pool.ids) else [pl.Series(ROW, pool.numbers[positions])]
    contents = [
        cells[name].alias(f"{name}_" if name in own else name) for name in cells.columns if name not in pool.ids
    ]
    return pl.DataFrame(
        [
            *numbers,
            *(cells[name] for name in pool.ids),
            pl.Series(file.label, [None] * len(positions), pl.String),
            *contents,
            pl.Series(ROUND, np.full(len(positions), answers.next_round)),
            pl.Series(CHANCE, chances).fill_nan(None),
        ]
    )


@one_blas_thread()
def pick(
    pool: Pool, answers: Answers, count: int | None, audit: bool, description: Vectors | None, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Positions, and their chances: NaN outside an audit."""
    rng, features = np.random.default_rng([seed, len(answers.position)]), pool.features
    if not audit:
        ranking = rank(features, answers, description, rng)
        positions = next_rows(features, ranking, answers.position, count or USUAL_BATCH)
        return positions, np.full(len(positions), np.nan)
    if description is not None or (answers.answer == RARE).any():
        order = rank(features, answers, description, rng).order
    else:
        order = rng.permutation(len(pool))
    # Near-copies and skipped rows are among those left to find, so they too have their chance.
    return draw_audit(order[~np.isin(order, answers.labelled)], count or USUAL_ROWS, rng)


def description_of(pool: Pool, text: str | None) -> Vectors | None:
    if not text:
        return None
    if not pool.features.vocabularies:
        raise RarefindError(f"--describe needs a column of text, and {pool.name} has none. List a few examples.")
    description = pool.features.of_description(text)
    if description.tokens.nnz <= len(pool.features.vocabularies) and not pool.features.encoder:  # Only the space.
        raise RarefindError(f"The description shares no words with {pool.name}. Try other words, or an --encoder.")
    return description
