"""A new goal restates the summary from a sample of the held-out scores."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rarefind.goal import Goal
from rarefind.model.file import load_model
from rarefind.training.threshold import with_goal

FORMAT_1 = Path(__file__).parents[1] / "formats" / "1"


@pytest.mark.parametrize("name", ["model", "more/classes"])
@pytest.mark.parametrize("goal", ["f1", "argmax"])
def test_totals_add_up_though_the_stored_scores_are_a_sample(name, goal):
    model = load_model(FORMAT_1 / f"{name}.rarefind")
    sample = model.decision.held_out.thinned(300)[1]
    totals = [figures.rows for figures in model.provenance.report.metrics.per_class]
    assert np.bincount(sample.y, sample.weight) != pytest.approx(totals)
    changed = with_goal(replace(model, decision=replace(model.decision, held_out=sample)), Goal.parse(goal))
    summary = changed.provenance.report
    assert np.sum(summary.metrics.confusion, axis=1) == pytest.approx(totals)
    for curve in summary.curves.values():
        assert curve.hits[-1] + curve.false_alarms[-1] == pytest.approx(sum(totals))
