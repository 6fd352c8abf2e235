"""Taking a filled batch into the labels file, before the next batch replaces it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from rarefind.columns.cells import floats, fold
from rarefind.errors import RarefindError
from rarefind.io.open import open_table
from rarefind.sampling.labelling import CHANCE, KEY, POSITION, ROUND, ROW, keys_of
from rarefind.search.answers import BLANK
from rarefind.search.labels_file import Keys, LabelsFile

OWNER = "search_file"  # names the labels file that a batch was picked for


def with_batch(file: LabelsFile, path: Path) -> LabelsFile:
    """Every filled line is taken in, or was copied over before, or else this is an error."""
    if not path.is_file() or not path.stat().st_size:
        return file
    table, known = open_table(path, [file.label, ROUND]), file.answers
    if not table.has(file.label):
        return file
    batch = LabelsFile.of(table, file.keys.pool, replace(file.task, positive=known.rare))
    if (keys_of(batch.raw[batch.label]) == "").all():
        return file
    batch = _by_row_if_same(batch)
    given = batch.answers
    new = ~np.isin(given.position, known.labelled)
    if given.notes:
        raise RarefindError(f"Some rows of {path} are not in the pool. Mend their ids, or choose another --out.")
    if not (given.answer[new] != BLANK).any():
        return file
    is_ours = table.has(ROUND) and (not table.has(OWNER) or Path(file.name).name in batch.raw[table.find(OWNER)])
    if not is_ours or (given.stage[new] < known.next_round - 1).any():
        raise RarefindError(
            f"{path} has labels that {file.name} lacks, and is not its latest batch. Copy them over, or choose "
            "another --out."
        )
    positions, labels = given.position[new], np.array([given.common, given.rare, None])[given.answer[new]].tolist()
    return file.adding(positions, labels, given.stage[new], given.chance[new], _own_cells(batch, positions))


def _by_row_if_same(batch: LabelsFile) -> LabelsFile:
    """A spreadsheet saves the id 00706 as 706, and rounds a long one. Then the row numbers say which rows they are."""
    if batch.keys.id is None or ROW not in batch.raw.columns:
        return batch
    by_row = replace(batch, keys=Keys(batch.keys.pool, None), key=ROW)
    lines = by_row.keys.locate(pl.DataFrame({KEY: keys_of(batch.raw[ROW]), "id": keys_of(batch.raw[batch.key])}))
    ids = keys_of(batch.keys.cells.gather(lines[POSITION]))
    rounded = lines["id"].str.contains("e+", literal=True).to_numpy()
    same = np.isclose(floats(lines["id"]), floats(ids), rtol=np.where(rounded, 0.01, 0), atol=0)
    return by_row if lines.height == batch.raw.height and (same | (lines["id"] == ids).to_numpy()).all() else batch


def _own_cells(batch: LabelsFile, positions: np.ndarray) -> list[pl.Series]:
    """The columns that the user added, such as comments."""
    ours = {*map(fold, (*batch.keys.pool.cells.columns, batch.label)), ROW, f"{ROW}_", ROUND, CHANCE, OWNER}
    own = [cells for cells in batch.raw if fold(cells.name) not in ours]
    lines = batch.keys.locate(keys_of(batch.raw[batch.key]).to_frame(KEY).with_row_index("line"))
    line_of = dict(lines.select(POSITION, "line").iter_rows())
    return [cells.gather([line_of[position] for position in positions]) for cells in own]
