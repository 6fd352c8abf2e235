import string
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rarefind.features.backend import NUMPY, Index
from rarefind.features.dates import date_parts
from rarefind.features.hashing import Alphabet, hash_values
from rarefind.features.ngrams import Ngrams
from rarefind.features.target_encoding import TargetEncoding

LETTERS = string.ascii_lowercase[:6] + "012 ?éж返金"
texts = st.text(LETTERS, max_size=30)
NGRAMS, _ = Ngrams.fit(["".join(row) for row in np.random.default_rng(0).choice(list(LETTERS), (400, 30))], 20_000)


def bag(batch, row=0):
    tokens = NGRAMS.tokens(NUMPY, batch)
    span = slice(*tokens.layout[row : row + 2])
    return dict(zip(tokens.ids[span], tokens.weights[span], strict=True))


@given(st.lists(texts | st.text(max_size=30), min_size=1, max_size=6))
def test_a_texts_tokens_do_not_depend_on_its_batch(batch):
    for row, text in enumerate(batch):
        assert bag(batch, row) == pytest.approx(bag([text]))


@given(texts)
def test_tokens_ignore_letter_case_and_width(text):
    wide = text.translate({point: point + 0xFEE0 for point in range(33, 127)} | {32: 0x3000})
    assert bag([text]) == bag([text.upper()]) == bag([wide]) == bag([wide.upper()])
    assert bag([text]) != bag([text + "a"])


@given(st.lists(texts, min_size=2, max_size=20, unique=True))
def test_different_values_get_different_hashes_whatever_else_was_seen(values):
    hashes = hash_values(NUMPY, Alphabet.of(values), values)
    assert len(set(hashes)) == len(values)
    assert hash_values(NUMPY, Alphabet.of([LETTERS, "ü"]), values[-1:]) == hashes[-1]


@given(st.sets(st.integers(0, 50) | st.integers(0, 2**62)), st.lists(st.integers(0, 60) | st.integers(0, 2**62)))
def test_an_index_finds_its_keys_and_nothing_else(known, others):
    keys, queries = sorted(known), [*known, *others]
    found = Index(np.array(keys, np.int64)).find(np.array(queries, np.int64))
    assert found.tolist() == [keys.index(query) if query in known else len(keys) for query in queries]


@given(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)))
def test_date_parts_follow_the_calendar(moment):
    moment = moment.replace(microsecond=0, tzinfo=UTC)
    _, year, month, weekday, day = (part.item() for part in date_parts(np, np.array([moment.timestamp()])))
    assert weekday == moment.weekday()
    assert day * 86_400 == pytest.approx(moment.hour * 3_600 + moment.minute * 60 + moment.second, abs=1e-3)
    for part, days_in, length, slack in ((year, moment.timetuple().tm_yday, 365.25, 2), (month, moment.day, 30.44, 4)):
        assert abs((part * length - (days_in - 1 + day) + length / 2) % length - length / 2) < slack


def test_a_missing_date_has_missing_parts():
    assert np.isnan(date_parts(np, np.array([np.nan]))).all()


def rates(slots, y, folds):
    return TargetEncoding.fit((0,), (7,), [slots], y[None], np.ones(len(y)), folds)


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 2)), min_size=2, max_size=60), st.randoms())
def test_a_training_rows_rate_does_not_use_the_labels_of_its_own_fold(rows, random):
    slots, y, folds = map(np.array, zip(*rows, strict=True))
    own, shuffled = np.flatnonzero(folds == folds[0]), y.copy()
    shuffled[own] = random.sample(list(y[own]), len(own))
    np.testing.assert_array_equal(rates(slots, y, folds)[1][own], rates(slots, shuffled, folds)[1][own])


def test_rates_rank_values_by_their_labels_and_give_a_new_value_the_overall_rate():
    slots = np.arange(300) % 3
    cross, trained = rates(slots, slots == 0, np.arange(300) % 10)
    risky, safe, new = cross.apply(NUMPY, [np.array([0, 1, 6])])[:, 0]
    assert risky > new == 0 > safe
    assert (np.sign(trained[:, 0]) == np.where(slots == 0, 1, -1)).all()


@given(st.lists(texts, min_size=2, max_size=8), st.text(max_size=30))
def test_counts_kept_from_fitting_give_the_same_tokens_and_held_out_rows_teach_nothing(trained, held_out):
    batch = [*trained, held_out]
    ngrams, counts = Ngrams.fit(batch, 500, np.arange(len(batch)) < len(trained))
    assert np.array_equal(ngrams.buckets.keys, Ngrams.fit(trained, 500)[0].buckets.keys)
    assert (ngrams.of_counts(counts).to_csr() != ngrams.tokens(NUMPY, batch).to_csr()).nnz == 0
