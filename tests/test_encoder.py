"""A pretrained encoder, stood in for by a table of word vectors in which synonyms lie close."""

import json
import shutil
import sys

import numpy as np
import pytest

import rarefind
from rarefind.features import encoder
from rarefind.features.encoder import Encoder

onnx = pytest.importorskip("onnx")
pytest.importorskip("tokenizers")

PLAIN = ["the", "parcel", "came", "today", "and", "it", "was", "my", "order"]
WORDS = ["[UNK]", "bad", "awful", "good", "lovely", *PLAIN]
VECTORS = np.random.default_rng(0).normal(0, 0.2, (len(WORDS), 8)).astype(np.float32)
VECTORS[1:5, 0] = 3, 3, -3, -3


def build(folder, network="onnx/model.onnx"):
    (folder / network).parent.mkdir(parents=True)
    words = {"type": "WordLevel", "vocab": {word: place for place, word in enumerate(WORDS)}, "unk_token": "[UNK]"}
    unused = dict.fromkeys(["truncation", "padding", "normalizer", "post_processor", "decoder"])
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": words,
        **unused,
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 17]>
        encoder (int64[texts, tokens] input_ids) => (float[texts, tokens, 8] states) {states = Gather(table, input_ids)}
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(VECTORS, "table"))
    onnx.save(model, folder / network)
    return str(folder)


def fit(name):
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.2
    texts = [" ".join([*rng.choice(PLAIN, 5), "bad" if complaint else "good"]) for complaint in y]
    return rarefind.Classifier(encoder=name, folds=2).fit(texts, y)


@pytest.mark.parametrize("network", encoder.NETWORKS)
def test_a_text_becomes_the_unit_mean_of_its_tokens_in_any_batch(tmp_path, network):
    embed = Encoder.named(build(tmp_path / "encoder", network)).embed
    mean = VECTORS[[1, 6]].mean(0)
    vectors = embed(["bad parcel", "good", "bad parcel", "it " * encoder.MOST_TOKENS + "bad", "it"])
    np.testing.assert_allclose(vectors[[0, 2]], [mean / np.linalg.norm(mean)] * 2, atol=1e-6)
    np.testing.assert_allclose(vectors[3], vectors[4], atol=1e-5)
    np.testing.assert_array_equal(embed(["good"])[0], vectors[1])


@pytest.mark.filterwarnings("error")
def test_a_text_with_no_tokens_has_a_finite_vector(tmp_path):
    embed = Encoder.named(build(tmp_path / "encoder")).embed
    for batch in ([""], ["good", "", " "]):
        assert np.isfinite(embed(batch)).sum() == 8 * len(batch)


def test_the_encoder_reaches_words_unseen_in_training_and_is_needed_later(tmp_path, cli):
    folder, new = build(tmp_path / "encoder"), ["my order was awful", "my order was lovely", ""]
    model = fit(folder)
    scores = model.predict_proba(new)
    assert scores[0, 1] > 2 * scores[1, 1]
    model.save("model.rarefind")
    np.testing.assert_array_equal(rarefind.load("model.rarefind").predict_proba(new), scores)
    shutil.rmtree(folder)
    encoder._load.cache_clear()
    with pytest.raises(rarefind.RarefindError, match="Cannot load the encoder .*encoder"):
        rarefind.load("model.rarefind").predict(new)


@pytest.mark.parametrize("name", ["tokenizer.json", "onnx/model.onnx"])
def test_a_damaged_encoder_is_named(tmp_path, name):
    folder = build(tmp_path / "broken")
    (tmp_path / "broken" / name).write_text("{")
    with pytest.raises(rarefind.RarefindError, match="Cannot load the encoder .*broken"):
        fit(folder)


def test_a_network_that_is_no_sentence_encoder_is_named(tmp_path):
    folder = build(tmp_path / "other")
    model = onnx.load(f"{folder}/onnx/model.onnx")
    model.graph.input[0].name = model.graph.node[0].input[1] = "pixels"
    onnx.save(model, f"{folder}/onnx/model.onnx")
    with pytest.raises(rarefind.RarefindError, match="encoder .*other.*pixels"):
        fit(folder)


def test_a_hub_model_is_pinned_to_its_commit(tmp_path, monkeypatch):
    snapshot, asked = tmp_path / "c0ffee", []
    build(snapshot)

    def download(name, file, revision):
        asked.append(revision)
        return snapshot / file

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    Encoder.named("someone/tiny").embed(["good"])
    assert asked == [None, "c0ffee", "c0ffee"]


def test_a_failed_download_says_what_to_do(monkeypatch):
    def download(name, file, revision):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(rarefind.RarefindError, match="Cannot download .* someone/tiny .*give a folder"):
        fit("someone/tiny")


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(rarefind.RarefindError, match=r"tokenizers.*\[encoder\]"):
        fit(build(tmp_path / "encoder"))
