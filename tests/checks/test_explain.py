import json
from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import logistic_rows

import rarefind
from rarefind.columns.column import Column
from rarefind.columns.parsing import parse_row
from rarefind.columns.words import without_word, words_of
from rarefind.explain.occlusion import as_columns
from rarefind.explain.passages import passages_of, with_key_passages
from rarefind.explain.reasons import plain_cell
from rarefind.model.scorer import Scorer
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


def long_memo(payments, place):
    """50,000 characters of ordinary memos and one-off words, with a pressing phrase that far into them."""
    usual = payments.filter(pl.col("label") != "fraud", ~pl.col("memo").str.contains_any(list(PRESSING_MEMOS)))["memo"]
    filler = " ".join(f"{memo} n{number}" for number, memo in enumerate(usual[:5000]))[:49_900].split()
    filler.insert(int(place * len(filler)), PRESSING_MEMOS[0])
    return FRAUD.row(0, named=True) | {"amount": 5200.0, "balance": 5200.0, "memo": " ".join(filler)}


@pytest.mark.parametrize("place", [0, 0.63, 1])
def test_a_long_text_is_explained_by_its_passage_wherever_that_lies(payments, payments_model, place):
    model = payments_model.model_
    typed = as_columns(model.scorer, parse_row(long_memo(payments, place), model.inputs))
    fraud = np.array([model.decision.labels.index("fraud")])
    [passage] = with_key_passages(model, typed, fraud, np.ones(1))["memo"]
    assert PRESSING_MEMOS[0] in passage and len(passage) < 300


def test_reasons_read_a_long_text_only_a_few_times_over(payments, payments_model, monkeypatch):
    read, score = [], Scorer.predict_proba
    monkeypatch.setattr(Scorer, "predict_proba", lambda self, rows: read.extend(rows["memo"]) or score(self, rows))
    assert payments_model.explain(long_memo(payments, 0.5))[0]
    assert 50_000 < sum(map(len, read)) < 4 * 50_000


@given(st.lists(st.sampled_from(["a", "word", " ", "  ", "\n", ". ", "。", "語" * 70, "x" * 300]), max_size=200))
def test_passages_are_short_and_leave_out_nothing(pieces):
    text = "".join(f"{piece}{chr(0x4E00 + number)}" for number, piece in enumerate(pieces))
    passages = passages_of(text)
    assert all(passage in text and len(passage) < 250 for passage in passages)
    assert set("".join(passages)) >= set("".join(text.split()))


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


def test_a_time_is_shown_as_clocks_in_its_zone_read():
    assert plain_cell(Column("at", "date", zone="+09:00"), 0.0) == "1970-01-01 09:00:00"


def test_words_in_any_script():
    assert list(words_of("Don't WAIT: 至急ギフトカードを送金 wait नमस्ते")) == [
        *("don't", "wait", "至急", "ギフトカード", "を", "送金", "नमस्ते")
    ]
    assert without_word("Wait, waiter, wait", "wait") == ", waiter,"
