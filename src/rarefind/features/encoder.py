"""A pretrained sentence encoder from Hugging Face, run by ONNX Runtime."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from rarefind.errors import RarefindError, needs_extra
from rarefind.parallel import default_variable, in_threads

NETWORKS = ("onnx/model.onnx", "model.onnx")
INPUTS = ("input_ids", "attention_mask", "token_type_ids")
MOST_TOKENS = 256
TOKENS_AT_ONCE = 512


@dataclass(frozen=True)
class Encoder:
    name: str
    revision: str  # the hub's commit, so that a later upload cannot change a saved model's scores

    @classmethod
    def named(cls, name: str) -> "Encoder":
        if Path(name).is_dir():
            return cls(str(Path(name).resolve()), "")
        return cls(name, _download(name, "tokenizer.json", None).parent.name)

    def embed(self, texts: list[str]) -> np.ndarray:
        """One unit vector per text: the mean of its tokens' last states."""
        tokenize, session = _load(self)
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        encoded = [tokenize(text).ids or [0] for text in places]  # A network needs a token, even for a blank.
        lengths = np.array([len(ids) for ids in encoded])
        # Texts of one length need no padding, which would cost time and make a score depend on its batch.
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        batches = [
            batch
            for group in groups
            for batch in np.array_split(group, min(len(group), 1 + lengths[group].sum() // TOKENS_AT_ONCE))
        ]

        def mean_states(batch: np.ndarray) -> np.ndarray:
            ids = np.array([encoded[place] for place in batch], np.int64)
            given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            states = session.run(None, {wanted.name: given[wanted.name] for wanted in session.get_inputs()})[0]
            return states.mean(1) if states.ndim == 3 else states

        vectors = np.concatenate(in_threads(mean_states, batches), dtype=np.float32)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors[np.argsort(np.concatenate(batches))[[places[text] for text in texts]]]


@cache
@default_variable("ORT_DISABLE_TELEMETRY", "1")
def _load(encoder: Encoder) -> tuple[Any, Any]:
    with needs_extra("encoder"):
        from onnxruntime import InferenceSession, SessionOptions
        from tokenizers import Tokenizer, Truncation

    if encoder.revision:
        words, network = (_download(encoder.name, file, encoder.revision) for file in ("tokenizer.json", NETWORKS[0]))
    else:
        folder = Path(encoder.name)
        words, network = folder / "tokenizer.json", max((folder / file for file in NETWORKS), key=Path.is_file)
    options = SessionOptions()
    options.intra_op_num_threads = 1  # Whole batches side by side are faster than one batch on several threads.
    try:
        tokenizer = Tokenizer.from_file(words).compile()
        session = InferenceSession(network, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Neither library has an exception class of its own for a bad file.
        raise RarefindError(f"Cannot load the encoder {encoder.name}: {error}") from error
    if others := [wanted.name for wanted in session.get_inputs() if wanted.name not in INPUTS]:
        raise RarefindError(f"The encoder {encoder.name} is not a sentence encoder: it asks for {others[0]!r}.")
    return partial(tokenizer.encode, padding=None, truncation=Truncation(MOST_TOKENS)), session


def _download(name: str, file: str, revision: str | None) -> Path:
    with needs_extra("encoder"):
        from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except Exception as error:  # The hub's client raises its own errors, and its HTTP library's too.
        raise RarefindError(
            f"Cannot download {file} of the encoder {name} from huggingface.co ({type(error).__name__}). Check the "
            "name and the connection, or give a folder that holds tokenizer.json and onnx/model.onnx."
        ) from error
