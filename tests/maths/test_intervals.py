"""Intervals count groups and stretches of time, not rows."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from rarefind.metrics.curves import Ranking, curve
from rarefind.metrics.intervals import bootstrap, intervals_of, share_interval
from rarefind.metrics.scores import Outcomes, Scored, compute_metrics

FIGURES = ("ap", "precision", "recall", "f1", "accuracy")


def as_scored(y, evidence, cluster=None):
    return Scored(y.astype(int), expit(np.c_[-evidence, evidence]), np.ones(len(y)), np.ones(len(y)), cluster)


def independent(rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.1
    return as_scored(y, rng.normal(size=rows) + 2 * y - 1.5)


def customers(rng, count=500):
    who = np.repeat(np.arange(count), rng.integers(1, 12, count))
    y = (rng.random(count) < 0.06)[who]
    return as_scored(y, rng.normal(size=count)[who] + 0.4 * rng.normal(size=len(y)) + 2.2 * y - 1.8, who)


def weeks(rng, count=10):
    week = np.repeat(np.arange(count), 800)
    y = rng.random(len(week)) < 0.05 * rng.lognormal(0, 0.4, count)[week]
    return as_scored(y, rng.normal(size=len(y)) + rng.normal(2.2, 0.5, count)[week] * y - 1.8, week)


def evaluated(scored, sample=None):
    outcomes = Outcomes.of(scored, scored.probabilities.argmax(1))
    metrics = compute_metrics(sample or scored, outcomes, [1])
    return metrics, intervals_of(metrics, sample or scored, outcomes, [1])


def widths(scored, sample=None):
    intervals = evaluated(scored, sample)[1]
    return np.array([np.ptp(astuple(getattr(intervals, name))) for name in FIGURES])


@pytest.mark.parametrize(("draw", "many"), [(customers, 60_000), (weeks, 1_000)])
def test_intervals_cover_the_truth_only_if_they_know_the_clusters(draw, many):
    rng = np.random.default_rng(0)
    truth = evaluated(replace(draw(rng, many), cluster=None))[0]

    def covered(scored):
        intervals = evaluated(scored)[1]
        return [
            getattr(intervals, name).low <= getattr(truth, name) <= getattr(intervals, name).high for name in FIGURES
        ]

    samples = [draw(rng) for _ in range(200)]
    coverage = np.mean([covered(scored) for scored in samples], axis=0)
    assert (coverage >= 0.89).all() and coverage.mean() < 0.98
    assert np.mean([covered(replace(scored, cluster=None)) for scored in samples]) < 0.8


def test_rows_that_are_alone_in_their_clusters_are_independent():
    scored = independent(500)
    assert evaluated(replace(scored, cluster=np.arange(500) * 7))[1] == evaluated(scored)[1]


def test_copies_of_a_row_tell_no_more_than_the_row():
    scored = replace(independent(2_000), cluster=np.arange(2_000))
    np.testing.assert_allclose(widths(scored.take(np.repeat(np.arange(2_000), 8))), widths(scored), rtol=0.03)


def test_of_two_ways_to_cluster_the_worse_counts():
    scored = customers(np.random.default_rng(0))
    other = np.arange(len(scored.y)) % 40
    each = [widths(replace(scored, cluster=cluster)) for cluster in (scored.cluster, other)]
    np.testing.assert_allclose(widths(replace(scored, cluster=np.c_[other, scored.cluster])), np.max(each, axis=0))


def test_a_sample_of_the_scores_gives_about_the_intervals_of_them_all():
    scored = weeks(np.random.default_rng(0), 40)
    rows, sample = scored.thinned(6_000)
    assert (sample.cluster == scored.cluster[rows]).all()
    np.testing.assert_allclose(widths(scored, sample), widths(scored), rtol=0.2)


def test_three_customers_who_were_all_caught_promise_little():
    who = np.repeat(np.arange(100), 20)
    assert evaluated(as_scored(who < 3, np.where(who < 3, 5.0, -5.0), who))[1].recall.low < 0.5


def test_any_share_has_the_interval_that_recall_has():
    scored = customers(np.random.default_rng(0))
    alert = scored.probabilities[:, 1] > 0.5
    assert astuple(share_interval(alert, scored.y == 1, scored)) == pytest.approx(astuple(evaluated(scored)[1].recall))
    assert share_interval(alert, scored.y == 2, scored) is None


def test_the_bootstrap_redraws_clusters_whole():
    values, ones = np.random.default_rng(0).normal(size=300), np.ones(3_000)
    who = np.repeat(np.arange(300), 10)
    by_row, by_cluster = (
        np.ptp(astuple(bootstrap(lambda weight: np.average(values[who], weights=weight), ones, ones, cluster)))
        for cluster in (None, who)
    )
    assert by_cluster == pytest.approx(2 * 1.96 / np.sqrt(300), rel=0.15) and by_row < by_cluster / 2.5


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5), st.floats(0.5, 5)), max_size=20))
def test_a_rows_influence_is_the_slope_of_average_precision_in_its_weight(rows):
    truth, score, weight = map(np.array, zip(*rows, (True, 2.0, 1.0), (False, 3.0, 1.0), strict=True))
    moved = [curve(truth, score, weight + step).average_precision() for step in 1e-6 * np.eye(len(weight))]
    slopes = (np.array(moved) - curve(truth, score, weight).average_precision()) / 1e-6
    np.testing.assert_allclose(Ranking(truth, score).average_precision_influence(weight), slopes, atol=1e-5)


def test_out_of_fold_scores_get_more_room_above_than_below():
    scored = independent(2_000)
    outcomes = Outcomes.of(scored, scored.probabilities.argmax(1))
    metrics = compute_metrics(scored, outcomes, [1])
    plain, wide = (intervals_of(metrics, scored, outcomes, [1], out_of_fold=flag).ap for flag in (False, True))
    assert wide.high - plain.high > plain.low - wide.low > 0
