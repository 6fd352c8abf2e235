"""A goal is met by the mean on fresh rows. The scores here are true probabilities, so fresh figures are exact."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from rarefind.columns.labels import Labels
from rarefind.decide.choose import choose_rule
from rarefind.goal import Goal
from rarefind.metrics.scores import Scored


def two_classes(rng, rows):
    """About 3% are rare."""
    chance = expit(3.2 * rng.normal(size=rows) - 6.9)
    return np.c_[1 - chance, chance]


def four_classes(rng, rows):
    return softmax(1.5 * rng.normal(size=(rows, 4)), axis=1)


def labelled(rng, probabilities):
    y = (rng.random((len(probabilities), 1)) > probabilities.cumsum(1)[:, :-1]).sum(1)
    return Scored(y, probabilities, np.ones(len(y)), np.ones(len(y)))


def rules(goal, draw, rows, **options):
    rng = np.random.default_rng(0)
    classes = draw(np.random.default_rng(1), 1).shape[1]
    labels, rare = Labels(tuple(range(classes))), list(range(1, classes))
    return [
        choose_rule(Goal.parse(goal), labelled(rng, draw(rng, rows)), labels, rare, **options).rule for _ in range(200)
    ]


FRESH = two_classes(np.random.default_rng(1), 100_000)
FIGURES = {
    "precision": lambda alert: FRESH[alert, 1].mean(),
    "recall": lambda alert: FRESH[alert, 1].sum() / FRESH[:, 1].sum(),
    "top": np.mean,
}


@pytest.mark.parametrize("rows", [1_000, 2_000, 10_000])
@pytest.mark.parametrize(
    ("kind", "value", "within"),
    [
        ("precision", 0.6, 0.02),
        ("precision", 0.85, 0.02),
        ("recall", 0.7, 0.02),
        ("recall", 0.95, 0.02),
        ("top", 0.02, 0.001),
    ],
)
def test_the_mean_on_fresh_rows_meets_the_goal(kind, value, within, rows):
    figures = [FIGURES[kind](rule(FRESH) == 1) for rule in rules(f"{kind}={value}", two_classes, rows)]
    assert np.mean(figures) == pytest.approx(value, abs=within)


def test_abstaining_meets_a_precision_goal_on_fresh_rows():
    fresh = four_classes(np.random.default_rng(1), 20_000)
    figures = [fresh.max(1)[rule(fresh) >= 0].mean() for rule in rules("precision=0.85", four_classes, 150)]
    assert np.mean(figures) == pytest.approx(0.85, abs=0.02)


def test_a_lucky_run_at_the_top_does_not_meet_a_goal():
    chance = np.linspace(0.5, 0, 500)
    y = np.r_[np.ones(6), np.random.default_rng(0).random(494) < chance[6:]].astype(int)
    scored = Scored(y, np.c_[1 - chance, chance], np.ones(500), np.ones(500))
    assert (
        choose_rule(Goal.parse("precision=0.9"), scored, Labels((0, 1)), [1]).shortfall.code == "precision-not-reached"
    )


def test_many_labels_overrule_probabilities_that_are_wrong():
    rng = np.random.default_rng(0)
    true = labelled(rng, two_classes(rng, 200_000))
    flattering = Scored(
        true.y, np.c_[1 - true.probabilities[:, 1] ** 0.3, true.probabilities[:, 1] ** 0.3], true.weight, true.count
    )
    alert = (
        choose_rule(Goal.parse("precision=0.6"), flattering, Labels((0, 1)), [1]).rule(flattering.probabilities) == 1
    )
    assert true.y[alert].mean() == pytest.approx(0.6, abs=0.003)


def test_an_ensemble_is_trusted_with_a_slightly_lower_threshold():
    alone, together = (rules("precision=0.7", two_classes, 2_000, ensemble=flag) for flag in (False, True))
    lower = np.array(
        [first.thresholds[1] - second.thresholds[1] for first, second in zip(alone, together, strict=True)]
    )
    assert (lower >= 0).all() and 0 < lower.mean() < 0.08


def test_a_precision_out_of_reach_among_unknown_classes_is_not_met_by_abstaining_on_nearly_all():
    confidence = np.linspace(1, 0.99, 2_000)
    probabilities, ones = np.c_[confidence, np.outer(1 - confidence, [0.5, 0.5])], np.ones(2_000)
    known = Scored(np.zeros(2_000, int), probabilities, ones, ones)
    unknown = known.take(np.r_[0, 0, 2:1_000:10, 1_000:2_000:3])
    choice = choose_rule(Goal.parse("precision=0.93"), known, Labels((0, 1, 2)), [1, 2], unknown=unknown)
    assert choice.shortfall.code == "precision-not-reached"
    assert 0.3 < (confidence >= choice.rule.least_confidence).mean() < 0.6
