"""The rows to search, in memory, with their features."""

import json
from dataclasses import asdict, dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from rarefind.columns.parsing import parse
from rarefind.errors import RarefindError
from rarefind.features.backend import Index
from rarefind.features.encoder import Encoder
from rarefind.features.encoding import Encoding
from rarefind.features.hashing import Alphabet
from rarefind.features.ngrams import Ngrams
from rarefind.io.digest import hash_of
from rarefind.io.table import Table
from rarefind.notes import Note
from rarefind.progress import progress
from rarefind.recipe import load_recipe
from rarefind.search.answers import answer_columns
from rarefind.search.cache import cached
from rarefind.search.features import Features, Vectors
from rarefind.task import Task
from rarefind.training.columns import settle_columns
from rarefind.training.job import Job

MOST_ROWS = 1_000_000
TYPING_ROWS = 100_000
VOCABULARY = 200_000  # for each text column: more than training keeps, since a search goes by rare tokens
# Part of the cache's key. Raise it with any change to the features, or to how they are saved.
LAYOUT = 3


@dataclass(frozen=True)
class Pool:
    name: str
    cells: pl.DataFrame  # without any column of labels
    numbers: np.ndarray  # each row's, as the file counts them
    ids: list[str]
    inputs: list[str]
    features: Features
    notes: list[Note]

    def __len__(self) -> int:
        return len(self.numbers)


def open_pool(table: Table, task: Task, encoder: str = "", opened: object = None) -> Pool:
    """From the cache, if these contents have been read in this way before. `opened` is the sheet and encoding."""
    reading = (table.columns, table.dtypes, opened, task.target, task.id, task.use, task.drop, task.keep, task.types)
    # A folder's weights can change under the same name.
    named = Encoder.named(encoder) if encoder and Path(encoder).is_dir() else encoder
    key = sha256(repr((LAYOUT, hash_of(table), reading, named)).encode()).hexdigest()
    return replace(cached(key, partial(_read, table, task, encoder), _save, _load), name=table.name)


def _read(table: Table, task: Task, encoder: str) -> Pool:
    progress("Reading")
    answers, batches = answer_columns(table, task), []
    for batch in table.batches([name for name in table.columns if name not in answers]):
        batches.append(batch)
        if sum(map(len, batches)) > MOST_ROWS:
            raise RarefindError(f"{table.name} has over {MOST_ROWS:,} rows, the most for a search. Search a sample.")
    if not table.rows:
        raise RarefindError(f"{table.name} has no rows.")
    cells = pl.concat(batches, how="vertical_relaxed", rechunk=True)
    sample = cells.gather_every(1 + cells.height // TYPING_ROWS)
    recipe = load_recipe().with_settings({"features.encoder": encoder})
    job = Job(task.renamed(table.find).updated(drop=(*task.drop, *answers)), recipe, labels=pl.Series())
    columns = settle_columns(table, job, sample)

    progress("Learning features")
    typed, everywhere = parse(cells, columns), np.ones(cells.height, bool)
    texts = sum(column.kind == "text" for column in columns)
    recipe = recipe.with_settings({"features.vocabulary": VOCABULARY * max(1, texts)})
    encoding, counted = Encoding.fit(columns, typed, everywhere.astype(float), everywhere, 2, recipe.features)
    return Pool(
        table.name,
        cells,
        table.row_numbers(np.arange(cells.height)),
        [column.name for column in columns if column.identifier],
        list(typed),
        Features.of(encoding, typed, counted),
        table.notes,
    )


def _save(pool: Pool, folder: Path) -> None:
    features, tokens = pool.features, pool.features.vectors.tokens
    arrays = {"numbers": pool.numbers, "dense": features.vectors.dense}
    arrays |= {"data": tokens.data, "indices": tokens.indices, "indptr": tokens.indptr}
    for place, ngrams in enumerate(features.vocabularies.values()):
        arrays |= {f"points{place}": ngrams.alphabet.points.keys, f"codes{place}": ngrams.alphabet.codes}
        arrays |= {f"buckets{place}": ngrams.buckets.keys, f"idf{place}": ngrams.idf}
    for name, array in arrays.items():
        np.save(folder / name, array)
    with (folder / "cells.arrow").open("wb") as file:
        pool.cells.write_ipc(file)
    about = {
        "name": pool.name,
        "ids": pool.ids,
        "inputs": pool.inputs,
        "notes": [note.to_dict() for note in pool.notes],
        "texts": list(features.vocabularies),
        "table_width": features.table_width,
        "encoder": features.encoder and asdict(features.encoder),
    }
    (folder / "about.json").write_text(json.dumps(about))


def _load(folder: Path) -> Pool:
    def array(name: str) -> np.ndarray:
        return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

    def vocabulary(place: int) -> Ngrams:
        alphabet = Alphabet(Index(array(f"points{place}")), array(f"codes{place}"))
        return Ngrams(alphabet, Index(array(f"buckets{place}")), array(f"idf{place}"))

    about, numbers = json.loads((folder / "about.json").read_text()), array("numbers")
    vocabularies = {name: vocabulary(place) for place, name in enumerate(about["texts"])}
    shape = len(numbers), sum(map(len, vocabularies.values()))
    vectors = Vectors(csr_array((array("data"), array("indices"), array("indptr")), shape), array("dense"))
    features = Features(vectors, about["table_width"], vocabularies, about["encoder"] and Encoder(**about["encoder"]))
    cells, notes = pl.read_ipc((folder / "cells.arrow").read_bytes()), list(map(Note.from_dict, about["notes"]))
    return Pool(about["name"], cells, numbers, about["ids"], about["inputs"], features, notes)
