"""The whole graph: a 1-D input per column, then the model's own scoring code, then its rule."""

# ruff: noqa: E402
from rarefind.parallel import default_variable

# Importing ndonnx starts ONNX Runtime, which sends telemetry unless it is told not to before then.
with default_variable("ORT_DISABLE_TELEMETRY", "1"):
    import ndonnx as ndx

import json
import os
from collections.abc import Callable
from dataclasses import replace
from importlib import metadata

import numpy as np
import onnx
import spox
from spox.opset.ai.onnx import v21 as op

from rarefind.arrays import Tensor
from rarefind.atomic import replacing
from rarefind.columns.batch import Batch
from rarefind.columns.column import Column
from rarefind.errors import RarefindError
from rarefind.export.backend import Matrix, OnnxBackend
from rarefind.export.strings import Strings
from rarefind.features.words import Words
from rarefind.model.model import Model
from rarefind.model.scorer import Scorer
from rarefind.network import Weights

OUTPUTS = ("probabilities", "prediction")
# A slice's texts are padded to its longest, and make several n-grams a character, so a slice of texts is small.
ROWS_AT_ONCE = 512
TEXTS_AT_ONCE = 32
MATRICES = (".matrix", ".numeric", ".smooth", ".flags")


def to_onnx(model: Model) -> onnx.ModelProto:
    _check_exportable(model)
    inputs = [ndx.argument(shape=("rows",), dtype=ndx.utf8 if _is_string(c) else ndx.float64) for c in model.inputs]

    def score(columns: list[ndx.Array]) -> ndx.Array:
        typed = {
            column.name: Strings.of(values, column) if _is_string(column) else values
            for column, values in zip(model.inputs, columns, strict=True)
        }
        return _with_constants(model.scorer).probabilities(OnnxBackend(), Batch(typed))

    at_once = TEXTS_AT_ONCE if model.scorer.encoding.texts else ROWS_AT_ONCE
    probabilities = _in_slices(score, inputs, at_once, len(model.decision.shares))
    chosen = model.decision.rule(probabilities, ndx)
    prediction = chosen if model.scorer.tagged else ndx.take(ndx.asarray(_labels(model)), chosen)
    graph = spox.build(
        {name: values.unwrap_spox() for name, values in zip(input_names(model), inputs, strict=True)},
        dict(zip(OUTPUTS, (probabilities.unwrap_spox(), prediction.unwrap_spox()), strict=True)),
    )
    graph.producer_name, graph.producer_version = "rarefind", metadata.version("rarefind")
    for output in graph.graph.output:
        output.type.tensor_type.shape.dim[0].dim_param = "rows"
    kinds = dict(zip(input_names(model), (column.kind for column in model.inputs), strict=True))
    about = {"classes": model.decision.labels.values, "threshold": model.decision.threshold, "columns": kinds}
    onnx.helper.set_model_props(graph, {key: json.dumps(value, ensure_ascii=False) for key, value in about.items()})
    return graph


def input_names(model: Model) -> list[str]:
    """The columns' own names, but ONNX lets no input share its name with an output."""
    return [f"{column.name}_input" if column.name in OUTPUTS else column.name for column in model.inputs]


def _check_exportable(model: Model) -> None:
    if model.scorer.encoding.encoder:
        raise RarefindError(
            f"Cannot export a model with the pretrained encoder {model.scorer.encoding.encoder.name}: stock ONNX "
            "Runtime cannot run its tokenizer. Train without --encoder, or use rarefind serve."
        )
    if any(isinstance(vocabulary, Words) for vocabulary in model.scorer.encoding.texts.values()):
        raise RarefindError(
            "Cannot export a model with a classic bag of words: it cleans text with Python's own string rules, which "
            "ONNX lacks. Train with the default recipe, or use rarefind serve."
        )


def _with_constants(scorer: Scorer) -> Scorer:
    """The network takes its weights as arrays of the back end that runs it."""

    def constants(weights: Weights) -> dict[str, Tensor]:
        return {name: (Matrix if name.endswith(MATRICES) else ndx.asarray)(array) for name, array in weights.items()}

    return replace(scorer, members=[replace(member, weights=constants(member.weights)) for member in scorer.members])


def _is_string(column: Column) -> bool:
    return column.kind in ("category", "text")


def _labels(model: Model) -> np.ndarray:
    """The user's labels, as strings where one tensor type cannot hold them all. ABSTAIN picks the last."""
    labels = model.decision.labels.values
    if model.decision.rule.least_confidence or len({type(label) for label in labels}) > 1:
        return np.array([*map(str, labels), ""])
    return np.array(labels)


def _in_slices(
    score: Callable[[list[ndx.Array]], ndx.Array], inputs: list[ndx.Array], at_once: int, classes: int
) -> ndx.Array:
    """A loop over equal slices of the rows, so that memory does not grow with the batch."""
    rows = inputs[0].dynamic_shape[0]
    # The last slice is padded with a blank row, which also gives an empty batch something to score.
    padded = [ndx.concat([values, ndx.asarray(["" if values.dtype == ndx.utf8 else 0.0])]) for values in inputs]
    at_least_one = ndx.where(rows > 0, rows, 1)
    slices = (at_least_one + at_once - 1) // at_once
    size = (at_least_one + slices - 1) // slices

    def body(number: spox.Var, going: spox.Var) -> list[spox.Var]:
        picked = ndx.asarray(number) * size + ndx.arange(size)
        picked = ndx.where(picked < rows, picked, rows)
        return [going, score([ndx.take(values, picked) for values in padded]).unwrap_spox()]

    [stacked] = op.loop(slices[None].unwrap_spox(), op.const([True]), body=body)
    return ndx.take(ndx.reshape(ndx.asarray(stacked), (-1, classes)), ndx.arange(rows), axis=0)


def write_onnx(model: Model, path: str | os.PathLike[str]) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(to_onnx(model).SerializeToString())
