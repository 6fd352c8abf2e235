"""A pretrained sentence encoder from Hugging Face, run by ONNX Runtime."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from rarefind.errors import RarefindError, needs_extra
from rarefind.features import embedding_cache
from rarefind.features.encoder_files import network_file, own_settings, snapshot, weights_digest
from rarefind.parallel import default_variable, in_threads

TOKENS_AT_ONCE = 512
INPUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.ones_like(ids).cumsum(1) - 1,
}
# From (texts, tokens, width) to (texts, width), by the names of Sentence Transformers. The scale does not matter.
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **dict.fromkeys(["mean", "mean_sqrt_len_tokens", "auto"], lambda states: states.mean(1)),
    "cls": lambda states: states[:, 0],
    "lasttoken": lambda states: states[:, -1],
    "max": lambda states: states.max(1),
    "weightedmean": lambda states: np.average(states, 1, 1 + np.arange(states.shape[1])),
}


@dataclass(frozen=True)
class Encoder:
    """The defaults are those of model files that did not store these choices."""

    name: str
    revision: str  # the hub's commit, so that a later upload cannot change a saved model's scores
    pooling: str = "mean"  # `auto` is the network's own `sentence_embedding` output if it has one, or else the mean
    prompt: str = ""
    max_tokens: int = 256
    digest: str = ""  # of a folder's weights, which have no commit

    @classmethod
    def named(cls, name: str, prompt: str | None = None) -> "Encoder":
        """With the model's own pooling, length and, unless one is given, prompt."""
        if Path(name).is_dir():
            folder = Path(name).resolve()
            encoder = cls(str(folder), "", digest=weights_digest(folder, name))
        else:
            folder = snapshot(name, None)
            network_file(folder, name)
            encoder = cls(name, folder.name)
        pooling, own_prompt, max_tokens = own_settings(folder, name)
        if pooling not in POOLINGS:
            raise RarefindError(f"The encoder {name} pools by {pooling}, which is none of {', '.join(POOLINGS)}.")
        return replace(encoder, pooling=pooling, prompt=own_prompt if prompt is None else prompt, max_tokens=max_tokens)

    def embed(self, texts: list[str], keep: bool = False) -> np.ndarray:
        """One unit vector per text. With `keep`, new ones go into the cache on disk, which scoring only reads."""
        distinct = list(dict.fromkeys(texts))
        vectors = embedding_cache.cached(repr(self), distinct)
        if missing := [text for text in distinct if text not in vectors]:
            new = dict(zip(missing, self._run(missing), strict=True))
            if keep:
                embedding_cache.store(repr(self), new)
            vectors |= new
        return np.array([vectors[text] for text in texts])

    def _run(self, texts: list[str]) -> np.ndarray:
        tokenize, session = _load(self)
        encoded = [tokenize(self.prompt + text).ids or [0] for text in texts]  # A network needs a token, even for "".
        lengths = np.array([len(ids) for ids in encoded])
        # Texts of one length need no padding, which would cost time and make a score depend on its batch.
        groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
        batches = [
            batch
            for group in groups
            for batch in np.array_split(group, min(len(group), 1 + lengths[group].sum() // TOKENS_AT_ONCE))
        ]
        outputs = [output.name for output in session.get_outputs()]
        output = "sentence_embedding" if self.pooling == "auto" and "sentence_embedding" in outputs else outputs[0]

        def pooled(batch: np.ndarray) -> np.ndarray:
            ids = np.array([encoded[place] for place in batch], np.int64)
            [states] = session.run([output], {wanted.name: INPUTS[wanted.name](ids) for wanted in session.get_inputs()})
            return POOLINGS[self.pooling](states) if states.ndim == 3 else states

        vectors = np.concatenate(in_threads(pooled, batches), dtype=np.float32)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors[np.argsort(np.concatenate(batches))]


@cache
@default_variable("ORT_DISABLE_TELEMETRY", "1")
def _load(encoder: Encoder) -> tuple[Any, Any]:
    with needs_extra("encoder"):
        from onnxruntime import InferenceSession, SessionOptions
        from tokenizers import Tokenizer, Truncation

    folder = snapshot(encoder.name, encoder.revision) if encoder.revision else Path(encoder.name)
    network = network_file(folder, encoder.name)
    if encoder.digest and encoder.digest != weights_digest(folder, encoder.name):
        raise RarefindError(
            f"The encoder in {encoder.name} has changed since this model was trained, so its scores would be wrong. "
            "Put the old files back, or train again."
        )
    options = SessionOptions()
    options.intra_op_num_threads = 1  # Whole batches side by side are faster than one batch on several threads.
    try:
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json").compile()
        session = InferenceSession(network, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Neither library has an exception class of its own for a bad file.
        raise RarefindError(f"Cannot load the encoder {encoder.name}: {error}") from error
    if others := [wanted.name for wanted in session.get_inputs() if wanted.name not in INPUTS]:
        raise RarefindError(f"The encoder {encoder.name} is not a sentence encoder: it asks for {others[0]!r}.")
    return partial(tokenizer.encode, padding=None, truncation=Truncation(encoder.max_tokens)), session
