"""The figures agree with scikit-learn's, with weights and ties."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from rarefind.metrics.curves import curve
from rarefind.metrics.scores import Scored, compute_metrics, rare_ap


@st.composite
def scored_rows(draw):
    classes = draw(st.integers(2, 4))
    # Few levels, so that many scores tie.
    row = st.tuples(st.integers(0, classes - 1), st.integers(1, 9), *[st.integers(1, 4)] * classes)
    table = np.array([(k, 1, *[1] * classes) for k in range(classes)] + draw(st.lists(row, max_size=40)))
    weight = table[:, 1].astype(float)
    return Scored(table[:, 0], table[:, 2:] / table[:, 2:].sum(1, keepdims=True), weight, weight)


def figures(scored):
    return compute_metrics(scored, scored.probabilities.argmax(1), range(1, scored.probabilities.shape[1]))


@given(scored_rows())
def test_every_figure_is_scikit_learns(scored):
    y, p, weighted, ours = scored.y, scored.probabilities, {"sample_weight": scored.weight}, figures(scored)
    predicted, rare = p.argmax(1), range(1, p.shape[1])
    average = "binary" if p.shape[1] == 2 else "macro"
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        y, predicted, average=average, zero_division=0, **weighted
    )
    assert [ours.precision or 0, ours.recall, ours.f1] == pytest.approx([precision, recall, f1])
    for figure, theirs in ((ours.ap, metrics.average_precision_score), (ours.roc_auc, metrics.roc_auc_score)):
        assert figure == pytest.approx(np.mean([theirs(y == k, p[:, k], **weighted) for k in rare]))
    assert rare_ap(y, p, scored.weight, rare) == pytest.approx(ours.ap)
    assert ours.log_loss == pytest.approx(metrics.log_loss(y, p, **weighted))
    assert ours.accuracy == pytest.approx(metrics.accuracy_score(y, predicted, **weighted))
    assert ours.errors == scored.weight[y != predicted].sum()
    assert ours.confusion == metrics.confusion_matrix(y, predicted, **weighted).tolist()


@given(scored_rows())
def test_a_weight_is_that_many_copies(scored):
    rows = np.repeat(np.arange(len(scored.y)), scored.weight.astype(int))
    copied, weighted = (
        figures(Scored(scored.y[rows], scored.probabilities[rows], *np.ones((2, len(rows))))),
        figures(scored),
    )
    for name in ("ap", "roc_auc", "log_loss", "f1", "errors"):
        assert getattr(copied, name) == pytest.approx(getattr(weighted, name))


@given(scored_rows())
def test_each_point_of_a_curve_is_what_its_threshold_gives(scored):
    truth, score = scored.y == 1, scored.probabilities[:, 1]
    points = curve(truth, score, scored.weight)
    assert points.thresholds.tolist() == sorted(set(score), reverse=True)
    alerts = score >= points.thresholds[:, None]
    np.testing.assert_array_equal(points.hits, alerts @ (scored.weight * truth))
    np.testing.assert_array_equal(points.false_alarms, alerts @ (scored.weight * ~truth))


@pytest.mark.parametrize("truth", [[], [True, True], [False, False]])
def test_ranking_needs_rows_on_both_sides(truth):
    points = curve(np.array(truth, bool), np.arange(len(truth), dtype=float), np.ones(len(truth)))
    assert points.average_precision() is points.roc_auc() is None
