"""An audit's chances, weights and intervals."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from rarefind import RarefindError
from rarefind.evaluation.audit import share_interval
from rarefind.sampling.labelling import KEY, POSITION
from rarefind.search.answers import answers_of, lines_of
from rarefind.search.audit import audit_weights, draw_audit
from rarefind.search.progress import search_progress


def answers(rows, labels, chances, rounds=None, positive="yes"):
    raw = pl.DataFrame({"row": rows, "label": labels, "audit_chance": chances}).fill_nan(None)
    raw = raw if rounds is None else raw.with_columns(search_round=pl.Series(rounds))
    return answers_of(
        "labels",
        lines_of(raw, "row", "label"),
        lambda lines: lines.with_columns(pl.col(KEY).cast(int).alias(POSITION)),
        positive,
    )


@given(st.integers(1, 400), st.integers(1, 300))
def test_an_audit_draws_as_many_distinct_rows_as_asked(rows, count):
    drawn, chance = draw_audit(np.arange(rows), count, np.random.default_rng(rows))
    assert len(set(drawn)) == len(drawn) == min(rows, count) and ((chance > 0) & (chance <= 1)).all()


def test_each_row_is_drawn_as_often_as_its_chance_says():
    rng, totals = np.random.default_rng(0), np.zeros(100)
    for _ in range(3_000):
        drawn, chance = draw_audit(np.arange(100), 60, rng)
        totals[drawn] += 1 / chance
    np.testing.assert_allclose(totals / 3_000, 1, atol=0.08)


@pytest.mark.parametrize("rounds", [None, [None, None, 4, 4, 4, 5]])
def test_earlier_rows_stand_for_themselves_and_later_ones_for_none(rounds):
    labels, chances = ["yes", "no", "yes", "no", None, "yes"], [None, None, 0.5, 0.125, 0.1, None]
    assert audit_weights(answers(range(6), labels, chances, rounds), 22).tolist() == [1, 1, 4, 16, 0]


def test_the_order_of_the_lines_does_not_matter_when_they_have_rounds():
    shuffled = answers([3, 2, 1, 0], ["yes", "no", "yes", "yes"], [None, 0.2, 0.2, None], [3, 2, 2, 1])
    assert audit_weights(shuffled, 11).tolist() == [0, 5, 5, 1]


def test_an_audit_with_only_its_rare_rows_marked_is_refused():
    with pytest.raises(RarefindError, match="Label its other rows 'no'"):
        audit_weights(answers(range(4), ["yes", "yes", None, None], [0.1] * 4), 40)


@pytest.mark.parametrize("audits", [[200], [80, 120]])
def test_what_is_left_is_unbiased_and_covered_though_the_search_goes_on(audits):
    errors, covered = [], []
    for seed in range(80):
        rng = np.random.default_rng(seed)
        truth = rng.random(5_000) < 60 / (np.arange(5_000) + 60)
        rows, chances = np.arange(100), np.full(100, np.nan)
        for count in audits:
            drawn, chance = draw_audit(np.setdiff1d(np.arange(5_000), rows), count, rng)
            later = np.setdiff1d(np.arange(5_000), np.r_[rows, drawn])[:100]
            rows, chances = np.r_[rows, drawn, later], np.r_[chances, chance, np.full(100, np.nan)]
        search = search_progress(answers(rows, np.where(truth[rows], "yes", "no"), chances), 5_000)
        left = truth.sum() - truth[rows].sum()
        errors.append(search.left / left - 1)
        covered.append(search.left_interval.low <= left <= search.left_interval.high)
    assert abs(np.mean(errors)) < 0.1 and np.mean(covered) >= 0.9


def test_the_share_found_does_not_flatter_after_a_long_search_past_the_audit():
    errors = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        truth = rng.random(3_000) < 0.002 + np.exp(-np.arange(3_000) / 100)
        drawn, chance = draw_audit(np.arange(20, 3_000), 200, rng)
        rows = np.r_[np.arange(20), drawn, np.setdiff1d(np.arange(20, 300), drawn)]
        chances = np.r_[np.full(20, np.nan), chance, np.full(len(rows) - 220, np.nan)]
        search = search_progress(answers(rows, np.where(truth[rows], "yes", "no"), chances), 3_000)
        assert search.left_interval.low <= search.left <= search.left_interval.high and search.left > 0
        errors.append(search.share_found - truth[rows].sum() / truth.sum())
    assert -0.1 < np.mean(errors) < 0


@pytest.mark.parametrize("first", ["yes", "no"])
def test_far_more_finds_than_the_audit_foresaw_still_leave_some(first):
    labels, chances = [first, *["no"] * 999, *["yes"] * 2_000], [0.25] * 1_000 + [None] * 2_000
    search = search_progress(answers(range(3_000), labels, chances), 4_000)
    assert 0 < search.left < search.left_interval.high < 20


def test_an_audit_of_every_row_leaves_nothing():
    search = search_progress(answers(range(3), ["yes", "yes", "no"], [None, 1.0, 1.0]), 3)
    assert (search.left, search.left_interval.high, search.share_found) == (0, 0, 1)


@given(st.integers(1, 50), st.integers(1, 50))
def test_with_even_weights_a_shares_interval_is_a_betas(hits, misses):
    part = np.arange(hits + misses) < hits
    interval = share_interval(np.full(len(part), 3.0), part, ~part, (3, 3))
    assert interval.low == pytest.approx(beta.ppf(0.025, hits, misses + 0.5))
    assert interval.high == pytest.approx(beta.ppf(0.975, hits + 0.5, misses))


@pytest.mark.parametrize(
    ("labels", "positive", "classes"),
    [
        (["Yes", "yes", "no"], None, ("no", "Yes")),
        (["0", "1", "1"], None, (0, 1)),
        (["true"] * 3, None, (False, True)),
        (["spam"] * 3, None, ("not spam", "spam")),
        (["ham", "spam", "spam"], "SPAM", ("ham", "spam")),
        (["0", "1", "0"], "0", (1, 0)),
    ],
)
def test_the_label_sought_is_never_told_by_its_count(labels, positive, classes):
    assert answers(range(3), labels, [None] * 3, positive=positive).classes == classes


def test_y_is_yes():
    assert answers(range(3), ["y", "0", "TRUE"], [None] * 3).answer.tolist() == [1, 0, 1]


def test_two_labels_that_say_nothing_need_a_positive_one():
    with pytest.raises(RarefindError, match="--positive spam"):
        answers(range(3), ["spam", "ham", "spam"], [None] * 3, positive=None)
