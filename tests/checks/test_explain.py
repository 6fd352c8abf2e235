import json
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from made_up import logistic_rows

import rarefind
from rarefind.columns.words import without_word, words_of
from rarefind.simulate import PRESSING_MEMOS, simulated_payments

FRESH = simulated_payments(8000, seed=3)
FRAUD = FRESH.filter(label="fraud")


def test_two_columns_that_act_only_through_their_relation_are_the_reasons(payments_model):
    emptied = FRAUD.filter(pl.col("amount") == pl.col("balance"))
    named = [{reason.column for reason in row} >= {"amount", "balance"} for row in payments_model.explain(emptied)]
    assert len(named) > 20 and np.mean(named) > 0.85


def test_a_planted_phrase_is_named_by_its_own_words(payments_model):
    pressing = FRAUD.filter(pl.col("memo").str.contains_any(list(PRESSING_MEMOS)))
    tops = [row[0] for row in payments_model.explain(pressing)]
    planted = " ".join(PRESSING_MEMOS).split()
    assert len(tops) > 10 and np.mean([top.column == "memo" and top.value in planted for top in tops]) > 0.85
    assert set(payments_model.summary_["words"]["memo"]["fraud"]) <= set(planted)


def test_a_category_is_named_as_the_user_wrote_it_for_each_of_many_classes():
    rng = np.random.default_rng(0)
    desk = rng.choice(["North Desk", "South Desk", "HQ"], 900)
    y = np.where(rng.random(900) < 0.1, rng.choice(list("nsh"), 900), [name[0].lower() for name in desk])
    rows = pl.DataFrame({"noise": rng.normal(size=900), "desk": desk})
    model = rarefind.Classifier(epochs=6).fit(rows, y)
    assert [(row[0].column, row[0].value) for row in model.explain(rows[:30])] == [("desk", name) for name in desk[:30]]


def test_one_row_gets_the_same_reasons_alone_as_in_a_table(payments_model):
    [alone], together = payments_model.explain(FRAUD.row(0, named=True)), payments_model.explain(FRAUD)[0]
    assert [reason.column for reason in alone] == [reason.column for reason in together]
    assert [reason.effect for reason in alone] == pytest.approx([reason.effect for reason in together], abs=0.01)
    assert json.loads(json.dumps(asdict(alone[0]), allow_nan=False))["effect"] > 1


def test_reasons_and_importances_of_an_array_follow_the_true_formula():
    X, y, truth = logistic_rows(3000)
    model = rarefind.Classifier(epochs=6).fit(X.to_numpy(), y)
    (a, b, c), importance = model.columns_, model.summary_["importance"]
    assert list(importance) == [a, b, c] and importance[c] < 0.05
    assert sum(importance.values()) == pytest.approx(1, abs=1e-3)
    high, low = model.explain(X.to_numpy()[[truth.argmax(), truth.argmin()]], top=2)
    assert {reason.column for reason in high} == {a, b}
    assert all(reason.effect > 0 for reason in high) and low and all(reason.effect < 0 for reason in low)


def test_words_in_any_script():
    assert list(words_of("Don't WAIT: 至急ギフトカードを送金 wait नमस्ते")) == [
        *("don't", "wait", "至急", "ギフトカード", "を", "送金", "नमस्ते")
    ]
    assert without_word("Wait, waiter, wait", "wait") == ", waiter,"
