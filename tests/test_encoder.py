"""A pretrained encoder, stood in for by a table of word vectors in which synonyms lie close."""

import json
import shutil
import sys

import numpy as np
import pytest

import rarefind
from rarefind.features import embedding_cache, encoder, encoder_files
from rarefind.features.encoder import Encoder

onnx = pytest.importorskip("onnx")
pytest.importorskip("tokenizers")

PLAIN = ["the", "parcel", "came", "today", "and", "it", "was", "my", "order"]
WORDS = ["[UNK]", "bad", "awful", "good", "lovely", *PLAIN]
VECTORS = np.random.default_rng(0).normal(0, 0.2, (len(WORDS), 8)).astype(np.float32)
VECTORS[1:5, 0] = 3, 3, -3, -3


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(embedding_cache, "cache_folder", lambda: tmp_path)


def unit(vector):
    return pytest.approx(vector / np.linalg.norm(vector), abs=1e-6)


def configured(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return str(folder)


def build(folder, network="onnx/model.onnx", external=False):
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
    onnx.save(model, folder / network, save_as_external_data=external, location="model.onnx_data", size_threshold=0)
    return str(folder)


def fit(name):
    rng = np.random.default_rng(0)
    y = rng.random(400) < 0.2
    texts = [" ".join([*rng.choice(PLAIN, 5), "bad" if complaint else "good"]) for complaint in y]
    return rarefind.Classifier(encoder=name, folds=2).fit(texts, y)


@pytest.mark.parametrize("network", encoder_files.NETWORKS)
def test_a_text_becomes_the_unit_mean_of_its_tokens_in_any_batch(tmp_path, network):
    embed = Encoder.named(build(tmp_path / "encoder", network)).embed
    mean = VECTORS[[1, 6]].mean(0)
    vectors = embed(["bad parcel", "good", "bad parcel", "it " * encoder_files.DEFAULT_TOKENS + "bad", "it"])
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


def test_a_hub_model_is_pinned_to_its_commit_and_brings_its_external_weights(tmp_path, monkeypatch):
    from huggingface_hub.utils import filter_repo_objects

    remote, snapshot, asked = tmp_path / "blobs", tmp_path / "c0ffee", []
    build(remote, external=True)
    (snapshot / "onnx").mkdir(parents=True)

    def download(name, revision, local_files_only=False, **patterns):
        asked.append((revision, local_files_only))
        files = ["tokenizer.json", "onnx/model.onnx", "onnx/model.onnx_data", "onnx/model_q4.onnx", "model.safetensors"]
        for file in [] if local_files_only else filter_repo_objects(files, **patterns):
            (snapshot / file).hardlink_to(remote / file)
        return snapshot

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert Encoder.named("someone/tiny").embed(["good"])[0] == unit(VECTORS[3])
    assert asked == [(None, False), ("c0ffee", True)]


@pytest.mark.parametrize(
    "config, expected",
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, VECTORS[1]),
        ({"pooling_mode_max_tokens": True}, VECTORS[[1, 3]].max(0)),
        ({"pooling_mode_weightedmean_tokens": True}, VECTORS[1] + 2 * VECTORS[3]),
        ({"pooling_mode": "lasttoken"}, VECTORS[3]),
    ],
)
def test_the_models_own_pooling_is_followed(tmp_path, config, expected):
    build(folder := tmp_path / "encoder")
    assert Encoder.named(configured(folder, {"1_Pooling/config.json": config})).embed(["bad good"])[0] == unit(expected)


def test_the_prompt_and_length_are_the_models_own_and_are_stored(tmp_path):
    build(folder := tmp_path / "encoder")
    prompts = {"prompts": {"query": "it ", "Classification": "my "}, "default_prompt_name": "query"}
    files = {"config_sentence_transformers.json": prompts, "sentence_bert_config.json": {"max_seq_length": 7}}
    model, text = fit(configured(folder, files)), "bad " * 6 + "good"
    assert Encoder.named(str(folder)).embed([text])[0] == unit(VECTORS[WORDS.index("my")] + 6 * VECTORS[1])
    assert Encoder.named(str(folder), "").embed([text])[0] == unit(6 * VECTORS[1] + VECTORS[3])
    assert Encoder(str(folder), "").embed([text + " good"])[0] == unit(6 * VECTORS[1] + 2 * VECTORS[3])  # As format 1.

    scores = model.predict_proba([text])
    model.save(tmp_path / "model")
    configured(folder, dict.fromkeys(files, {}))
    encoder._load.cache_clear()
    np.testing.assert_array_equal(rarefind.load(tmp_path / "model").predict_proba([text]), scores)


@pytest.mark.parametrize("external", [False, True])
def test_changed_weights_are_noticed(tmp_path, external):
    trained_with = Encoder.named(build(tmp_path / "encoder", external=external))
    weights = tmp_path / "encoder/onnx" / ("model.onnx_data" if external else "model.onnx")
    weights.write_bytes(weights.read_bytes().replace(VECTORS[1].tobytes(), VECTORS[3].tobytes()))
    with pytest.raises(rarefind.RarefindError, match="has changed since this model was trained"):
        trained_with.embed(["bad"])


def test_training_caches_its_embeddings_and_scoring_stores_none(tmp_path, monkeypatch):
    folder, run, embedded = build(tmp_path / "encoder"), Encoder._run, []
    (tmp_path / "embeddings.sqlite").write_text("damaged" * 100)
    first = fit(folder)
    monkeypatch.setattr(Encoder, "_run", lambda self, texts: embedded.extend(texts) or run(self, texts))
    second = fit(folder)
    assert not [text for text in embedded if len(text.split()) == 6]
    np.testing.assert_array_equal(first.predict_proba(["awful"]), second.predict_proba(["awful"]))
    assert embedded.count("awful") == 2


def test_the_cache_drops_its_oldest_rows_and_keeps_encoders_apart(monkeypatch):
    monkeypatch.setattr(embedding_cache, "MOST_ROWS", 2)
    embedding_cache.store("mine", dict(zip("abc", VECTORS, strict=False)))
    assert set(embedding_cache.cached("mine", "abcd")) == {"b", "c"} and not embedding_cache.cached("other", "abc")


def test_a_model_with_no_onnx_file_gets_the_command_that_makes_one(tmp_path):
    with pytest.raises(rarefind.RarefindError, match="no ONNX file(?s:.*)SentenceTransformer.*backend='onnx'"):
        Encoder.named(str(tmp_path))


def test_a_failed_download_says_what_to_do(monkeypatch):
    def download(name, **_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    with pytest.raises(rarefind.RarefindError, match="Cannot download .* someone/tiny .*give a folder"):
        fit("someone/tiny")


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(rarefind.RarefindError, match=r"tokenizers.*\[encoder\]"):
        fit(build(tmp_path / "encoder"))
