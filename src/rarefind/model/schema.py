"""Format 2: the keys of each record in a model file.

A key is stored under the attribute of the same name, or else is written `key=attribute`. So renaming an attribute
changes this table and not the file. A file that lacks a key gives the attribute its default.
"""

from functools import cache, partial

from pydantic import ConfigDict, TypeAdapter, with_config

from rarefind.columns.column import Column
from rarefind.columns.labels import Labels
from rarefind.decide.calibration import Calibration
from rarefind.decide.costs import PooledCosts
from rarefind.decide.rule import Rule
from rarefind.features.backend import Index
from rarefind.features.categories import Category
from rarefind.features.deviations import Deviation, Quantity
from rarefind.features.encoder import Encoder
from rarefind.features.encoding import Encoding
from rarefind.features.hashing import Alphabet
from rarefind.features.ngrams import Ngrams
from rarefind.features.numeric import NumericFeatures
from rarefind.features.relations import Relations
from rarefind.features.target_encoding import TargetEncoding
from rarefind.features.words import Words
from rarefind.goal import Goal
from rarefind.history.plan import Feature, HistoryPlan
from rarefind.metrics.scores import Scored
from rarefind.model.model import Decision, Histogram, Model, Provenance, Reference
from rarefind.model.scorer import Member, Scorer
from rarefind.results.training import Training
from rarefind.task import Task

FORMAT = 2
SCHEMA: dict[type, str] = {
    Model: "task scorer decision reference provenance",
    Task: "target positive base_rate goal weight time group id entities label_delay label_time blank_is "
    "tags tag_columns unknown use drop keep types",
    Goal: "kind value miss per_day per_class",
    Scorer: "columns named encoding members activation gamma calibration blend common cascade history",
    HistoryPlan: "clock keys cells units dates id target labels rare blank delay label_time base_rate "
    "start gap horizon grain features",
    Feature: "name measure key by window last column usual spread",
    Column: "name kind reason identifier decimal thousands day_first unit zone boolean time_form has_clock",
    Encoding: "numbers dates categories texts missing_flags=gaps encoder zones passages",
    Category: "column alphabet values one_hot=flagged",
    Alphabet: "points codes",
    Index: "keys",
    Ngrams: "kind alphabet buckets idf",
    Words: "kind hashes",
    Encoder: "name revision pooling prompt max_tokens digest",
    Member: "numeric weights",
    NumericFeatures: "relations target_encodings centre scale bound=reach selected=numbers deviations flags",
    Deviation: "category quantity table",
    Quantity: "numbers units linear",
    Relations: "pairs",
    TargetEncoding: "categories sizes cells table",
    Calibration: "slope bias tag_slopes",
    Decision: "labels rare shares rule held_out costs rows_per_day unknown",
    Labels: "values",
    Rule: "thresholds weights least_confidence positive tags",
    Scored: "y probabilities weight count cluster tags",
    PooledCosts: "edges means",
    Reference: "rows importance typical histograms fingerprints row_id",
    Histogram: "column aspect cuts names shares rows skipped novelty ticks",
    Provenance: "version settings seed report lang test_scores pool_scores",
}


def keys_of(record: type) -> dict[str, str]:
    """Each attribute's key."""
    return {entry.rpartition("=")[2]: entry.partition("=")[0] for entry in SCHEMA[record].split()}


@cache
def adapter() -> TypeAdapter[Model]:
    """The report has no entry above: its keys are those of `train --json`, which are public already."""
    for record in (*SCHEMA, Training):
        keys = keys_of(record) if record in SCHEMA else {}
        with_config(ConfigDict(alias_generator=partial(_key, keys), serialize_by_alias=True))(record)
    return TypeAdapter(Model)


def _key(keys: dict[str, str], attribute: str) -> str:
    return keys.get(attribute, attribute)
