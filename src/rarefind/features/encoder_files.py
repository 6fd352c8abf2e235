"""An encoder's files, in a folder or on Hugging Face, and the settings that Sentence Transformers keeps among them."""

import json
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from rarefind.errors import RarefindError, needs_extra

NETWORKS = ("onnx/model.onnx", "model.onnx")
# A large network keeps its weights in files beside it, of any name. Its quantised variants are not needed.
WANTED, UNWANTED = ["*.json", "onnx/*", "model.onnx*"], ["onnx/model_*"]
POOLING_KEYS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_lasttoken": "lasttoken",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_weightedmean_tokens": "weightedmean",
}
DEFAULT_TOKENS = 512


def snapshot(name: str, revision: str | None) -> Path:
    """The folder of a model on the hub, which is named after its commit. A commit already here needs no connection."""
    with needs_extra("encoder"):
        from huggingface_hub import snapshot_download

    wanted: dict[str, Any] = {"revision": revision, "allow_patterns": WANTED, "ignore_patterns": UNWANTED}
    with suppress(OSError):
        if revision and _network(folder := Path(snapshot_download(name, local_files_only=True, **wanted))):
            return folder
    try:
        return Path(snapshot_download(name, **wanted))
    except Exception as error:  # The hub's client raises its own errors, and its HTTP library's too.
        raise RarefindError(
            f"Cannot download the encoder {name} from huggingface.co ({type(error).__name__}). Check the name and "
            "the connection, or give a folder that holds tokenizer.json and onnx/model.onnx."
        ) from error


def network_file(folder: Path, name: str) -> Path:
    if not folder.is_dir():
        raise RarefindError(f"Cannot load the encoder {name}: there is no such folder.")
    if not (network := _network(folder)):
        raise RarefindError(
            f'The encoder {name} has no ONNX file. After pip install "sentence-transformers[onnx]", this makes one, '
            "in a folder to give as the encoder:\n"
            f"python -c \"import sentence_transformers as s; s.SentenceTransformer({name!r}, backend='onnx')"
            ".save('my-encoder')\""
        )
    return network


def _network(folder: Path) -> Path | None:
    return next((folder / file for file in NETWORKS if (folder / file).is_file()), None)


def weights_digest(folder: Path, name: str) -> str:
    """Of the tokenizer, the network and its external weights."""
    network, digest = network_file(folder, name), sha256()
    for path in (*folder.glob("tokenizer.json"), *sorted(network.parent.glob(f"{network.name}*"))):
        with path.open("rb") as file:
            digest.update(file_digest(file, "sha256").digest())
    return digest.hexdigest()


def own_settings(folder: Path, name: str) -> tuple[str, str, int]:
    """The pooling, the prompt and the most tokens, as the model's makers set them."""

    def read(file: str) -> dict[str, Any]:
        return json.loads((folder / file).read_text("utf-8")) if (folder / file).is_file() else {}

    try:
        modes, shared = read("1_Pooling/config.json"), read("config_sentence_transformers.json")
        flagged = next((mode for key, mode in POOLING_KEYS.items() if modes.get(key)), "mean" if modes else "auto")
        prompts = {task.casefold(): prompt for task, prompt in (shared.get("prompts") or {}).items()}
        prompt = prompts.get("classification") or prompts.get(str(shared.get("default_prompt_name")).casefold())
        # A tokenizer with no limit of its own gives 1e30.
        limit = min(
            read("tokenizer_config.json").get("model_max_length") or DEFAULT_TOKENS,
            read("config.json").get("max_position_embeddings") or DEFAULT_TOKENS,
        )
        length = read("sentence_bert_config.json").get("max_seq_length") or limit
        return str(modes.get("pooling_mode", flagged)), str(prompt or ""), int(length)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise RarefindError(f"Cannot load the encoder {name}: a JSON file of its is damaged ({error}).") from error
