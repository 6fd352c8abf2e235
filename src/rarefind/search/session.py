"""Labelling one row at a time. Each answer is saved at once, and the ranking catches up in the background."""

import re
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rarefind.columns.cells import as_strings
from rarefind.columns.words import WORD
from rarefind.features.backend import NUMPY
from rarefind.io.write import check_format
from rarefind.parallel import one_blas_thread
from rarefind.search.answers import BLANK, RARE
from rarefind.search.labels_file import LabelsFile
from rarefind.search.ranking import Ranking, next_rows, rank
from rarefind.search.suggest import description_of, pick

ROWS_AHEAD = 30
MOST_CHARACTERS = 10_000  # shown of one cell
MOST_MARKS = 6


@dataclass(frozen=True)
class Cell:
    column: str
    parts: list[tuple[str, bool]]  # its text in pieces, and whether each is a telling word
    is_text: bool


@dataclass(frozen=True)
class View:
    """All that the page shows."""

    row: int | None  # None when no row is left
    cells: list[Cell]
    finds: list[bool]  # for each label in turn, whether it was the rare one
    audit_left: int
    can_undo: bool


class Session:
    """Its methods are for one thread."""

    def __init__(self, file: LabelsFile, describe: str | None, audit_rows: int, seed: int) -> None:
        """With `audit_rows`, an audit is drawn first, unless the file has one that is not finished."""
        check_format(file.name)
        self.file, self._pool, self._seed = file, file.keys.pool, seed
        self._description, self._stamp = description_of(self._pool, describe), self._file_stamp()
        self._passed: set[int] = set()  # audit rows that were skipped, which stay open in the file
        self._undo: list[tuple[int, bool]] = []  # each answered row, and whether it had a line before
        self._worker = ThreadPoolExecutor(1)
        self._retraining: Future[None] | None = None
        self._ranked: tuple[Ranking, np.ndarray] | None = None
        if audit_rows and not len(self._open_audit()):
            positions, chances = pick(self._pool, file.answers, audit_rows, True, self._description, seed)
            rounds = np.full(len(positions), file.answers.next_round)
            self._save(file.adding(positions, [None] * len(positions), rounds, chances))
        self._round = self.file.answers.next_round
        if not len(self._open_audit()) or self._can_rank():
            self._retrain()
        self._current = self._next()

    def view(self) -> View:
        answers, position = self.file.answers, self._current
        return View(
            None if position is None else int(self._pool.numbers[position]),
            [] if position is None else self._cells(position),
            (answers.answer[answers.answer != BLANK] == RARE).tolist(),
            len(self._open_audit()),
            bool(self._undo),
        )

    def answer(self, row: int, is_rare: bool | None) -> None:
        """None skips the row. An answer for any other row than the current one is stale, and is ignored."""
        self._reload()
        answers, position = self.file.answers, self._current
        if position is None or row != self._pool.numbers[position]:
            return
        label = None if is_rare is None else answers.rare if is_rare else answers.common
        if listed := position in answers.position:
            self._save(self.file.answering(position, label))
        else:
            self._save(self.file.adding(np.array([position]), [label], np.array([self._round]), np.array([np.nan])))
        self._passed.add(position)
        self._undo.append((position, listed))
        self._current = self._next()
        self._retrain_soon()

    def undo(self) -> None:
        self._reload()
        if self._undo:
            position, listed = self._undo[-1]
            self._save(self.file.answering(position, None) if listed else self.file.without([position]))
            self._undo.pop()
            self._passed.discard(position)
            self._current = position
            self._retrain_soon()

    def _save(self, file: LabelsFile) -> None:
        file.save()
        self.file, self._stamp = file, self._file_stamp()

    def _reload(self) -> None:
        """Whatever another program has written to the file is kept."""
        if (stamp := self._file_stamp()) and stamp != self._stamp:
            self.file = LabelsFile.at(self.file.name, self._pool, self.file.task)
            self._round, self._stamp = max(self._round, self.file.answers.next_round), stamp
            if self._current in self.file.answers.labelled:
                self._current = self._next()

    def _file_stamp(self) -> tuple[int, int] | None:
        path = Path(self.file.name)
        return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None

    def _open_audit(self) -> np.ndarray:
        answers = self.file.answers
        waiting = answers.position[(answers.answer == BLANK) & ~np.isnan(answers.chance)]
        return waiting[~np.isin(waiting, list(self._passed))]

    def _next(self) -> int | None:
        """From the latest ranking. Should the answers outrun its rows ahead, more are taken from it here."""
        if len(waiting := self._open_audit()):
            return int(waiting[0])
        if self._ranked is None:
            if not self._can_rank():
                return None
            self._retrain()
        assert self._ranked
        (ranking, ahead), listed = self._ranked, self.file.answers.position
        if not len(ahead := ahead[~np.isin(ahead, listed)]):
            ahead = next_rows(self._pool.features, ranking, listed, 1)
        return int(ahead[0]) if len(ahead) else None

    def _can_rank(self) -> bool:
        return self._description is not None or bool((self.file.answers.answer == RARE).any())

    def _retrain_soon(self) -> None:
        """At most one retraining waits, and it reads the answers when it starts."""
        if self._can_rank():
            if self._retraining:
                self._retraining.cancel()
            self._retraining = self._worker.submit(self._retrain)

    @one_blas_thread()
    def _retrain(self) -> None:
        answers = self.file.answers
        features, rng = self._pool.features, np.random.default_rng([self._seed, len(answers.position)])
        ranking = rank(features, answers, self._description, rng)
        # The row on show will soon be listed, so its near-copies are to be passed over too.
        shown = [] if self._ranked is None or self._current is None else [self._current]
        self._ranked = ranking, next_rows(features, ranking, np.r_[answers.position, shown].astype(int), ROWS_AHEAD)

    def _cells(self, position: int) -> list[Cell]:
        pool, cells = self._pool, []
        for name in pool.cells.columns:
            if name in pool.inputs or name in pool.ids:
                text = as_strings(pool.cells[name][position : position + 1]).item() or ""
                text = text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}…"
                is_text = name in pool.features.vocabularies
                cells.append(Cell(name, self._marked(name, text) if is_text else [(text, False)], is_text))
        return cells

    def _marked(self, column: str, text: str) -> list[tuple[str, bool]]:
        """A telling word is one that would score high if it were the whole text."""
        parts, vocabularies = re.split(f"({WORD.pattern})", text), self._pool.features.vocabularies
        if self._ranked is None or not (words := list(dict.fromkeys(parts[1::2]))):
            return [(text, False)]
        by_column = np.split(self._ranked[0].weights, np.cumsum(list(map(len, vocabularies.values()))))
        scores = vocabularies[column].tokens(NUMPY, words).to_csr() @ by_column[list(vocabularies).index(column)]
        telling = {words[k] for k in np.argsort(-scores)[:MOST_MARKS] if scores[k] > max(0, 0.4 * scores.max())}
        return [(part, bool(place % 2) and part in telling) for place, part in enumerate(parts) if part]
