import numpy as np
import polars as pl
import pytest
from made_up import sales
from sklearn.metrics import average_precision_score

import rarefind


def test_a_price_that_is_wrong_for_its_product_is_found_by_the_saved_model(tmp_path):
    rarefind.Classifier(random_state=0).fit(*sales(4_000)).save(tmp_path / "sales.rarefind")
    model, (X, y) = rarefind.load(tmp_path / "sales.rarefind"), sales(2_000, seed=1)
    scores = model.predict_proba(X)[:, 1]
    assert average_precision_score(y, scores) > 0.95
    assert [model.predict_proba(row)[0, 1] for row in X.head(20).to_dicts()] == pytest.approx(scores[:20], abs=1e-5)
    for reasons in model.explain(X[np.argsort(-scores)[:20]], top=2):
        assert {reason.column for reason in reasons} == {"value", "quantity"} and reasons[1].effect > 1


def with_refunds(X, rng):
    return X.with_columns(pl.col("value") * rng.choice([1, -1], len(X), p=[0.8, 0.2]))


def with_gifts(X, rng):
    return X.with_columns(pl.col("value") * (rng.random(len(X)) > 0.25))


def as_offsets(X, _):
    return X.select("product", temperature=(pl.col("value") / pl.col("quantity")).log() - 3)


@pytest.mark.parametrize(("change", "least"), [(with_refunds, 0.9), (with_gifts, 0.65), (as_offsets, 0.9)])
def test_signs_and_zeros_do_not_hide_what_is_usual_for_a_category(change, least):
    rng, (X, y), (later, truth) = np.random.default_rng(0), sales(4_000), sales(2_000, seed=1)
    model, later = rarefind.Classifier(effort="quick", random_state=0).fit(change(X, rng), y), change(later, rng)
    scores = model.predict_proba(later)[:, 1]
    assert average_precision_score(truth, scores) > least
    assert model.predict_proba(later.head(20))[:, 1] == pytest.approx(scores[:20], abs=1e-5)


def test_of_many_columns_the_few_that_matter_are_read():
    rng = np.random.default_rng(0)
    numbers, codes = rng.normal(size=(3_000, 150)), rng.integers(0, 20, (3_000, 40))
    y = 1.5 * numbers[:, 77] + 3 * (codes[:, 33] < 3) + rng.logistic(size=3_000) > 3.5
    X = pl.DataFrame(numbers).hstack(
        pl.DataFrame({f"c{n}": np.char.add("v", codes[:, n].astype(str)) for n in range(40)})
    )
    model = rarefind.Classifier(effort="quick", random_state=0).fit(X, y)
    for member in model.model_.scorer.members:
        assert 77 in member.numeric.numbers and len(member.numeric.numbers) < 75
        assert set(range(33 * 20, 34 * 20)) <= set(member.numeric.flags) and len(member.numeric.flags) < 400
    unread = sorted(model.model_.scorer.unread)
    assert len(unread) > 20
    shuffled = X.with_columns(pl.col(unread).shuffle(0))
    assert np.array_equal(model.predict_proba(shuffled), model.predict_proba(X))
    assert {model.feature_names_in_[place] for place in np.argsort(model.feature_importances_)[-2:]} == {
        "column_77",
        "c33",
    }


def test_a_date_is_not_set_against_the_later_dates_of_its_category():
    rng = np.random.default_rng(0)
    card, place = np.divmod(np.arange(3_000), 10)
    days = rng.integers(0, 3_000, 300)[card] + place
    X = pl.DataFrame(
        {"card": [f"c{n}" for n in card], "day": np.datetime64("2015-01-01") + days, "x": rng.random(3_000)}
    )
    is_last = place == 9
    model = rarefind.Classifier(time=False, effort="quick", random_state=0).fit(X, is_last)
    assert not any(member.numeric.deviations for member in model.model_.scorer.members)
