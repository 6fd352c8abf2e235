"""Whether the parts of a model that came from a file fit together. Anyone can recompute a checksum."""

import math
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace

import numpy as np

from rarefind.columns.parsing import parse_row
from rarefind.features.backend import NUMPY, Index
from rarefind.features.categories import Category
from rarefind.features.encoder import POOLINGS, Encoder
from rarefind.features.encoding import Encoding
from rarefind.features.hashing import Alphabet
from rarefind.features.ngrams import Ngrams
from rarefind.features.passages import SHORTEST_PASSAGE, Passages
from rarefind.features.target_encoding import TargetEncoding
from rarefind.limits import MAX_CLASSES, MAX_COLUMNS
from rarefind.model.model import Model
from rarefind.model.scorer import Member
from rarefind.network import ACTIVATIONS

# An empty array takes no room in the file, so nothing else bounds its other sides.
WIDEST_EMPTY = 100_000


class Misfit(ValueError):
    """Its message names the part."""


def check_integrity(model: Model) -> None:
    """Shapes first, so that the trial at the end cannot broadcast small arrays into a huge one."""
    for part in _parts(model):
        _check_part(part)
    _check_decisions(model)
    _check_columns(model)
    for member in model.scorer.members:
        _check_member(member, model.scorer.encoding)
    _try_a_row(model)


def _require(holds: object, part: str) -> None:
    if not holds:
        raise Misfit(part)


def _parts(whole: object) -> Iterator[object]:
    yield whole
    if is_dataclass(whole):
        inner = [getattr(whole, field.name) for field in fields(whole) if field.name != "provenance"]
    else:
        inner = [*whole.values()] if isinstance(whole, dict) else [*whole] if isinstance(whole, list | tuple) else []
    for part in inner:
        yield from _parts(part)


def _are_indices(array: np.ndarray, below: float = np.inf) -> bool:
    return array.ndim == 1 and array.dtype.kind in "iu" and bool(((array >= 0) & (array < below)).all())


def _check_part(part: object) -> None:
    match part:
        case float():
            _require(not math.isnan(part), "a number")
        case np.ndarray():
            _require(part.dtype.kind in "iuf" and part.ndim <= 2 and not np.isnan(part).any(), "an array")
            _require(part.size or max(part.shape) <= WIDEST_EMPTY, "an empty array")
        case Index(keys):
            _require(_are_indices(keys) and (keys[1:] > keys[:-1]).all(), "an index")
        case Alphabet(points, codes):
            _require(_are_indices(codes) and len(codes) == len(points) + 1, "an alphabet")
        case Category(values=values, flagged=flagged):
            _require(_are_indices(flagged, len(values)), "a category")
        case TargetEncoding(cells=cells, table=table):
            _require(table.ndim == 2 and len(table) == len(cells) + 1, "a target encoding")
        case Encoder(pooling=pooling, max_tokens=max_tokens):
            _require(pooling in POOLINGS and 0 < max_tokens < 2**31, "the encoder")
        case Passages(longest, size):
            _require(SHORTEST_PASSAGE <= size <= longest < 2**40, "the passages")
        case Ngrams(_, buckets, idf):
            _require(len(buckets) and idf.shape == (len(buckets),) and np.isfinite(idf).all(), "a vocabulary")


def _check_decisions(model: Model) -> None:
    scorer, decision = model.scorer, model.decision
    classes, rule, held = len(decision.labels.values), decision.rule, decision.held_out
    _require(2 <= len(set(decision.labels.values)) == len(decision.shares) == classes <= MAX_CLASSES, "the classes")
    _require(decision.rare and set(decision.rare) <= set(range(classes)), "the rare classes")
    _require(rule.tags or len(set(decision.rare)) < classes, "the rare classes")
    _require(len(rule.thresholds) == len(rule.weights) == classes and rule.tags == scorer.tagged, "the rule")
    _require(rule.positive is None or classes == 2 and rule.positive in (0, 1), "the rule")
    for part in filter(None, (scorer.calibration, scorer.blend)):
        slopes = part.bias if part.tag_slopes is None else part.tag_slopes
        _require(part.bias.shape == slopes.shape == (classes,), "the calibration")
    _require(_are_indices(held.y, classes), "the held-out scores")
    _require(held.probabilities.shape == (len(held.y), classes), "the held-out scores")
    _require(
        not rule.tags or held.tags is not None and held.tags.shape == held.probabilities.shape, "the held-out tags"
    )
    _require(held.weight.shape == held.count.shape == held.y.shape, "the held-out scores")
    _require(all(len(means) == len(decision.costs.edges) + 1 for means in decision.costs.means.values()), "the costs")
    _require(
        scorer.common in range(classes) and scorer.cascade > 0 and scorer.activation in ACTIVATIONS, "the networks"
    )
    _require(model.provenance.recipe, "the recipe")


def _check_columns(model: Model) -> None:
    encoding, kinds = model.scorer.encoding, {column.name: column.kind for column in model.columns}
    _require(model.inputs and len(kinds) == len(model.columns) <= MAX_COLUMNS, "the columns")
    _require(all(column.decimal in (".", ",") for column in model.columns), "the columns")
    categories = [category.column for category in encoding.categories]
    encoded = {"number": encoding.numbers, "date": encoding.dates, "category": categories, "text": [*encoding.texts]}
    for kind, names in encoded.items():
        _require(len(set(names)) == len(names) and all(kinds.get(name) == kind for name in names), "the columns")
    _require(_are_indices(encoding.gaps) and set(encoding.passages) <= set(encoding.texts), "the columns")
    _require(model.reference.fingerprints.ndim == 1, "the fingerprints")


def _check_member(member: Member, encoding: Encoding) -> None:
    numeric, weights = member.numeric, member.weights
    _require(numeric.centre.ndim == 1 and numeric.scale.shape == numeric.centre.shape, "the scaling")
    _require(all(pairs.ndim == 2 and len(pairs) == 2 for pairs in numeric.relations.pairs.values()), "a relation")
    for name, array in weights.items():
        _require(array.dtype == np.float32 and array.ndim == (1 if name.endswith(".bias") else 2), "a network")
    shapes = {array.shape for name, array in weights.items() if name.startswith("ramps.")}
    _require(len(shapes) <= 1 and all(shape[1] == len(numeric.centre) for shape in shapes), "a network")
    shapes = {array.shape for name, array in weights.items() if name.startswith("smooth.")}
    _require(shapes <= {(1, len(numeric.centre))}, "a network")
    _require(all(_are_indices(kept) for kept in (numeric.numbers, numeric.flags) if kept is not None), "the inputs")
    for deviation in numeric.deviations:
        slots = len(encoding.categories[deviation.category].values) + 1
        _require(deviation.table.shape == (slots, 2) and np.isfinite(deviation.table).all(), "a deviation")
        _require(all(0 < unit < np.inf for unit in deviation.quantity.units), "a deviation")
    # A blank row has no tokens to try, and SciPy would read past the end of a short table.
    for column, vocabulary in enumerate(encoding.texts.values()):
        _require(len(weights[f"text.0.tokens{column}"]) == len(vocabulary), "a vocabulary")


def _try_a_row(model: Model) -> None:
    """Through every member, and without the pretrained encoder, which may need a download."""
    blank = parse_row(dict.fromkeys(column.name for column in model.inputs), model.inputs)
    with np.errstate(all="ignore"):
        encoded = replace(model.scorer.encoding, encoder=None).encode(NUMPY, blank)
        _require(model.scorer.members, "the networks")
        for member in model.scorer.members:
            if model.scorer.encoding.encoder:
                encoded = replace(encoded, embeddings=np.zeros((1, len(member.weights["text.0.embeddings"]))))
            scores = model.scorer.member_probabilities(NUMPY, member, encoded)
            _require(scores.shape == (1, len(model.decision.shares)) and np.isfinite(scores).all(), "a network")
