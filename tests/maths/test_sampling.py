import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rarefind.arrays import draw, priority_sample

weights = st.lists(st.floats(0.2, 20), min_size=1, max_size=12).map(np.array)
REPEATS = 600


@given(weights, st.integers(1, 40))
def test_drawn_rows_are_within_one_of_their_share_and_right_on_average(weight, size):
    rng, share = np.random.default_rng(0), size * weight / weight.sum()
    counts = np.array([np.bincount(draw(rng, weight, size), minlength=len(weight)) for _ in range(REPEATS)])
    assert (counts.sum(1) == size).all()
    assert np.abs(counts - share).max() <= 1
    assert np.abs(counts.mean(0) - share).max() < 4 * 0.5 / np.sqrt(REPEATS)


def test_a_row_of_no_weight_is_never_drawn():
    assert set(draw(np.random.default_rng(0), np.array([0, 1, 0, 2, 0.0]), 1_000)) == {1, 3}


@given(weights, st.integers(4, 12))
def test_thinned_rows_stand_for_all_rows_on_average(priority, size):
    rng, totals = np.random.default_rng(0), np.zeros((REPEATS, len(priority)))
    for total in totals:
        kept, stands_for = priority_sample(rng, priority, size)
        total[kept] = stands_for
    assert ((totals > 0).sum(1) == min(size, len(priority))).all()
    # Priority sampling bounds a row's variance by the total over its own priority, divided by the size less one.
    error = np.sqrt(priority.sum() / priority / (size - 1) / REPEATS)
    assert (np.abs(totals.mean(0) - 1) < 4 * error).all()
