"""The passage of a long text that decides its score. Occluding each word of the whole would cost its length squared."""

import re

import numpy as np
import polars as pl

from rarefind.columns.batch import Batch
from rarefind.explain.occlusion import Change, log_odds, probabilities_after
from rarefind.model.model import Model

LONG_TEXT = 600  # characters
# Half a passage. It ends with a sentence if it can, or else with a word, or else anywhere, as Japanese may need.
_HALF = re.compile(r"\S.{49,118}(?:[.!?](?=\s)|[。！？])|\S.{0,119}(?=\s|$)|\S.{0,119}", re.DOTALL)


def passages_of(text: str) -> list[str]:
    """Each overlaps the next by half, so that any phrase lies whole in one."""
    spans = [found.span() for found in _HALF.finditer(text)]
    return [text[start:end] for (start, _), (_, end) in zip(spans, spans[1:] or spans, strict=False)] or [""]


def with_key_passages(model: Model, typed: Batch, classes: np.ndarray, direction: np.ndarray) -> Batch:
    """The rows, with each long text cut down to the passage that, on its own, pushes its class furthest that way."""
    names = [column.name for column in model.inputs if column.kind == "text"]
    shortened = Batch(typed | {name: typed[name].str.head(LONG_TEXT) for name in names})
    for name in names:
        texts = typed[name].to_list()
        candidates = {row: passages_of(text) for row, text in enumerate(texts) if len(text) > LONG_TEXT}
        if not candidates:
            continue
        changes = [Change(np.full(len(passages), row), {name: passages}) for row, passages in candidates.items()]
        for row, after in zip(candidates, probabilities_after(model.scorer, shortened, changes), strict=True):
            push = direction[row] * log_odds(after, np.full(len(after), classes[row]), model.decision.rule.tags)
            texts[row] = candidates[row][push.argmax()]
        shortened[name] = pl.Series(texts, dtype=pl.String)
    return shortened
