import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rarefind.features.deviations import Deviation, Quantity, candidates

AMOUNT = Quantity((0,), (1.0,))
ROWS = st.lists(st.tuples(st.integers(0, 3), st.floats(-1e6, 1e6) | st.just(np.nan)), min_size=1, max_size=40)


def fitted(slots, amounts):
    return Deviation.fit(0, AMOUNT, amounts[:, None], slots, 5)


@given(ROWS)
def test_a_training_row_gets_what_it_would_get_as_a_new_row(rows):
    slots, amounts = map(np.array, zip(*rows, strict=True))
    _, trained = fitted(slots, amounts)
    for row in range(len(rows)):
        without, _ = fitted(np.delete(slots, row), np.delete(amounts, row))
        np.testing.assert_allclose(without.apply(np, amounts[[row], None], [slots[[row]]])[0], trained[row], atol=1e-9)


def test_a_deviation_is_the_log_ratio_to_the_median_and_zero_for_a_new_value():
    deviation, _ = fitted(np.array([0, 0, 0, 1, 1]), np.array([999.0, 9.0, 99.0, 9.0, 9.0]))
    found = deviation.apply(np, np.full((3, 1), 999.0), [np.array([0, 1, 4])])
    np.testing.assert_allclose(found[:, 0], [np.log(10), np.log(100), 0])


def test_the_first_candidate_is_the_ratio_whose_level_a_category_sets():
    rng = np.random.default_rng(0)
    product, shop = rng.integers(0, 50, (2, 2_000))
    count = rng.lognormal(3, 1, 2_000)
    numbers = np.c_[count, count * rng.lognormal(3, 1, 50)[product], rng.normal(size=2_000)]
    found = candidates(numbers, [shop, product], [0, 1, 2], [0, 1])
    assert [(category, quantity.numbers) for category, quantity in found] == [(1, (0, 1)), (1, (1,))]


@given(st.integers(0, 99), st.sampled_from([Quantity((0, 1), (0.1, 0.01)), AMOUNT, Quantity((1,), (1.0,), True)]))
def test_the_usual_value_of_either_number_leaves_no_deviation(seed, quantity):
    rng = np.random.default_rng(seed)
    numbers, slots = rng.uniform(20, 90, (30, 2)) * rng.choice([1, -1], (30, 2)), np.arange(30) % 3
    deviation, _ = Deviation.fit(0, quantity, numbers, slots, 4)
    for number in quantity.numbers:
        changed = numbers.copy()
        changed[:, number] = deviation.usual(number, numbers.T, slots)
        np.testing.assert_allclose(deviation.apply(np, changed, [slots]), 0, atol=1e-9)
