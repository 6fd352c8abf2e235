import string

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

import rarefind
from rarefind.engine.batches import TokenDropout
from rarefind.features.backend import NUMPY
from rarefind.features.keywords import keyword_scales
from rarefind.features.ngrams import Ngrams
from rarefind.features.passages import Passages, pooled
from rarefind.features.tokens import Tokens, spans

RNG = np.random.default_rng(0)
WORDS = ["".join(RNG.choice(list(string.ascii_lowercase), 5)) for _ in range(3_000)]


def text(rng, words, telling=False):
    chosen = [WORDS[place] for place in rng.integers(len(WORDS), size=words)]
    if telling:
        chosen[rng.integers(words)] = "win a free prize"
    return " ".join(chosen)


def messages(rng, y, words):
    columns = {name: [text(rng, words, rare and name == "body") for rare in y] for name in ("body", "footer")}
    return pl.DataFrame(columns | {"size": rng.normal(size=len(y)), "from": rng.choice(["mail", "web"], len(y))})


@pytest.fixture(scope="module")
def short_model():
    y = np.arange(600) % 6 == 0
    return rarefind.Classifier(folds=2, epochs=10).fit(messages(np.random.default_rng(1), y, 12), y)


def test_one_telling_word_is_learned_from_long_texts():
    rng, y = np.random.default_rng(1), np.arange(500) % 10 == 0
    texts = [text(rng, 500) + " refund" * int(rare) for rare in y]
    model = rarefind.Classifier(folds=1, epochs=4).fit(texts[:400], y[:400])
    assert average_precision_score(y[400:], model.predict_proba(texts[400:])[:, 1]) > 0.9


def test_a_keyword_is_scaled_up_only_by_a_members_own_rows():
    rng, y = np.random.default_rng(1), np.arange(200) % 5 == 0
    first_half = np.arange(200) < 100
    texts = [text(rng, 50) + " refund" * int(rare) for rare in y & first_half]
    vocabulary, _ = Ngrams.fit(texts, 50_000)
    tokens, of_refund = vocabulary.tokens(NUMPY, texts), vocabulary.tokens(NUMPY, ["refund"]).ids
    members = np.array([first_half, ~first_half])
    seen, unseen = keyword_scales(tokens, y, members)
    assert seen.argmax() in of_refund and seen.max() > 4 * np.median(seen) and unseen[seen.argmax()] < 1
    assert np.array_equal(seen, keyword_scales(tokens, y ^ ~first_half, members)[0])


def test_a_model_of_short_texts_finds_the_passage_anywhere_in_a_long_one(short_model, tmp_path):
    y = np.arange(60) % 2 == 0
    threads = messages(np.random.default_rng(2), y, 150)
    short_model.save(tmp_path / "model")
    flagged = rarefind.load(tmp_path / "model").predict(threads)
    assert flagged[y].mean() > 0.9 and not flagged[~y].any()


def mixed_lengths():
    rng = np.random.default_rng(3)
    rows = pl.concat([messages(rng, [True, False], words) for words in (3, 33, 34, 90)])
    return rows.with_columns(pl.col("footer").reverse(), body="  " + pl.col("body").str.replace(" ", "\r\n返🙂 "))


def test_a_rows_passages_do_not_depend_on_its_batch(short_model):
    rows = mixed_lengths()
    alone = np.vstack([short_model.predict_proba(row) for row in rows.iter_slices(1)])
    np.testing.assert_allclose(short_model.predict_proba(rows), alone, rtol=1e-4)


def test_onnx_scores_the_same_passages(short_model):
    runtime = pytest.importorskip("onnxruntime")
    from rarefind.export.graph import to_onnx

    rows, session = mixed_lengths(), runtime.InferenceSession(to_onnx(short_model.model_).SerializeToString())
    found, _ = session.run(None, {name: rows[name].to_numpy() for name in rows.columns})
    np.testing.assert_allclose(np.log(found), np.log(short_model.predict_proba(rows)), atol=1e-3)


@given(st.integers(0, 3_000), st.integers(100, 300))
def test_any_half_a_passage_of_text_lies_whole_in_one(length, size):
    whole = "".join(map(chr, range(length)))
    parts = Passages(2 * size, size).of(whole)
    assert parts == [whole] if length <= 2 * size else {len(part) for part in parts} == {size}
    assert all(any(whole[start : start + size // 2] in part for part in parts) for start in range(0, length, 7))


def test_pooling_takes_the_mean_of_the_odds():
    probabilities = np.array([[0.9, 0.1], [0.9, 0.1], [0.5, 0.5], [0.25, 0.75]])
    found = pooled(NUMPY, probabilities, np.array([0, 0, 1, 1]), 2, common=0)
    np.testing.assert_allclose(found, [[0.9, 0.1], [1 / 3, 2 / 3]])


@given(st.lists(st.integers(1, 50), max_size=30), st.integers(1, 60))
def test_spans_cover_every_row_and_pass_the_limit_by_at_most_one(sizes, most):
    parts = [sizes[span] for span in spans(np.array(sizes, int), most)]
    assert sum(parts, []) == sizes and all(sum(part[:-1]) < most for part in parts)


def test_a_rare_tags_keyword_is_scaled_up_too():
    rng, tags = np.random.default_rng(1), np.arange(600)[:, None] % [2, 50] == 0
    texts = [text(rng, 10) + " common" * int(first) + " scarce" * int(second) for first, second in tags]
    vocabulary, _ = Ngrams.fit(texts, 50_000)
    [scales] = keyword_scales(vocabulary.tokens(NUMPY, texts), tags, np.ones((1, 600), bool))
    common, scarce = (scales[vocabulary.tokens(NUMPY, [word]).ids].max() for word in ("common", "scarce"))
    assert scarce > 0.6 * common > 2 * np.median(scales)


@given(
    st.lists(st.integers(0, 3) | st.integers(0, 150), min_size=1, max_size=6).filter(any),
    st.sampled_from([0, 0.3, 0.7]),
)
def test_token_dropout_keeps_each_tokens_weight_on_average(lengths, dropout):
    rng, size, draws = np.random.default_rng(0), sum(lengths), 2_000
    tokens = Tokens(np.arange(size, dtype=np.int32), np.ones(size, "f4"), np.cumsum([0, *lengths]), len(lengths), size)
    rows = np.tile(np.arange(len(lengths)), (draws, 1))
    bags = TokenDropout(tokens, dropout, rng).gather(rng, rows, np.full(size, 2, "f4"))
    weights = bags.weights * np.take_along_axis(bags.stride, bags.rows, 1)[..., None]
    owner = np.repeat(np.arange(len(lengths)), lengths)
    assert (owner[bags.ids] == bags.rows[..., None])[weights > 0].all()
    np.testing.assert_allclose(np.bincount(bags.ids.ravel(), weights.ravel()) / draws, 2, rtol=0.3 * bool(dropout))


def test_tags_pool_their_odds_apart():
    found = pooled(NUMPY, np.array([[0.5, 0.1], [0.75, 0.1]]), np.array([0, 0]), 1, common=None)
    np.testing.assert_allclose(found, [[2 / 3, 0.1]])
