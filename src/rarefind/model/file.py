"""The model file: safetensors, with the rest as JSON in its metadata. Nothing in it is ever run."""

import json
import os
from hashlib import sha256
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from rarefind.atomic import replacing
from rarefind.errors import RarefindError
from rarefind.model.integrity import Misfit, check_integrity
from rarefind.model.migration import from_format_1
from rarefind.model.model import Model
from rarefind.model.schema import FORMAT, adapter

READABLE = ("1", "2")
KEY = "rarefind"
MOST_HEADER_BYTES = 64 << 20


class _EachOnce(dict[str, np.ndarray]):
    """A small file could otherwise name one large array a million times."""

    def __getitem__(self, name: str) -> np.ndarray:
        return self.pop(name)


def _digest(description: str, tensors: dict[str, np.ndarray]) -> str:
    digest = sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()


def to_bytes(model: Model) -> bytes:
    tensors: dict[str, np.ndarray] = {}
    description = adapter().dump_json(model, context=tensors).decode()
    # One entry, because safetensors writes several in no fixed order, and one seed should give one file.
    content = save(tensors, {KEY: f"{FORMAT}\n{_digest(description, tensors)}\n{description}"})
    if _header_is_too_long(content):
        raise RarefindError(
            f"This model's description is over {MOST_HEADER_BYTES >> 20} MB, so its file could not be opened again. "
            "Train on fewer columns or classes."
        )
    return content


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(to_bytes(model))


def load_model(path: str | os.PathLike[str]) -> Model:
    name = os.fspath(path)
    entry, tensors = _read(name)
    version, digest, description = [*entry.split("\n", 2), "", ""][:3]
    if version.isdecimal() and version not in READABLE:
        raise RarefindError(
            f"{name} has model format {version[:9]}, and this rarefind reads up to format {FORMAT}. Upgrade it."
        )
    if version not in READABLE or digest != _digest(description, tensors):
        raise RarefindError(f"{name} is damaged or was edited: its contents do not match its checksum.")
    try:
        if version == "1":
            description = json.dumps(from_format_1(json.loads(description)))
        model = adapter().validate_json(description, context=_EachOnce(tensors))
        check_integrity(model)
    except (ValueError, LookupError, TypeError, ArithmeticError, AttributeError, RecursionError) as error:
        what = error if isinstance(error, Misfit) else type(error).__name__
        raise RarefindError(f"{name} is damaged or was edited: its parts do not fit together ({what}).") from error
    return model


def _header_is_too_long(start: bytes) -> bool:
    return int.from_bytes(start[:8], "little") > MOST_HEADER_BYTES


def _read(name: str) -> tuple[str, dict[str, np.ndarray]]:
    try:
        with Path(name).open("rb") as file:
            if _header_is_too_long(file.read(8)):
                raise RarefindError(
                    f"{name} is not a rarefind model, or its header is over {MOST_HEADER_BYTES >> 20} MB."
                )
        with safe_open(name, "numpy") as stored:
            if KEY not in (metadata := stored.metadata() or {}):
                raise RarefindError(f"{name} is a safetensors file, but not a rarefind model.")
            return metadata[KEY], {key: stored.get_tensor(key) for key in stored.keys()}  # noqa: SIM118
    except RarefindError:
        raise
    except OSError as error:
        raise RarefindError(f"Cannot open the model {name}: {error.strerror or error}.") from error
    except (SafetensorError, ValueError, TypeError, AttributeError) as error:  # NumPy's, at a shape or type it lacks.
        raise RarefindError(f"{name} is cut off or damaged, so it cannot be read as a model ({error}).") from error
