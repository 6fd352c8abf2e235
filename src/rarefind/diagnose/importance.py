"""Which columns and words a model relies on, from a small sample in which every class has its say."""

from collections import Counter, defaultdict

import numpy as np

from rarefind.arrays import balanced, draw
from rarefind.diagnose.occlusion import Change, log_odds, probabilities_after
from rarefind.diagnose.privacy import FEWEST_ROWS_TO_NAME
from rarefind.diagnose.words import without_word, words_of
from rarefind.features.columns import Typed, take
from rarefind.model.model import Model

SCORED_ROWS = 1_600  # over all columns
TEXTS = 3_000
LONGEST_TEXT = 1_000
MOST_CLASSES = 6
MOST_TEXT_COLUMNS = 2
CANDIDATES = 16
EXAMPLES = 4
WORDS_SHOWN = 10


def column_importance(model: Model, typed: Typed, y: np.ndarray, weight: np.ndarray) -> dict[str, float]:
    """Each column's share of the movement in the scores when it takes another row's value, largest first."""
    names, rng = [column.name for column in model.inputs], np.random.default_rng(0)
    if len(names) == 1:
        return {names[0]: 1.0}
    size = int(np.clip(SCORED_ROWS // len(names), 32, 240))
    few = take(typed, draw(rng, balanced(y, weight), size))
    changes = [Change(name, np.arange(size), few[name][rng.permutation(size)]) for name in names]

    def evened(probabilities: np.ndarray) -> np.ndarray:
        """Halfway to equal classes, where a rare class's scores neither all round to 0 nor all to 1."""
        odds = probabilities / np.sqrt(np.maximum(model.shares, 1e-12))
        return odds / odds.sum(1, keepdims=True)

    before = evened(model.predict_proba(few))
    moved = np.array([((evened(after) - before) ** 2).sum() for after in probabilities_after(model, few, changes)])
    shares = moved / max(moved.sum(), 1e-300)
    return {names[place]: round(float(shares[place]), 4) for place in np.argsort(-shares, kind="stable")}


def telling_words(
    model: Model, typed: Typed, y: np.ndarray, importance: dict[str, float]
) -> dict[str, dict[str, list[str]]]:
    """By text column and label, the common words that raise that label's score most."""
    kinds = {column.name: column.kind for column in model.inputs}
    texts = [name for name, share in importance.items() if kinds[name] == "text" and share >= 0.01]
    found = {name: _column_words(model, typed, y, name) for name in texts[:MOST_TEXT_COLUMNS]}
    return {name: words for name, words in found.items() if words}


def _column_words(model: Model, typed: Typed, y: np.ndarray, name: str) -> dict[str, list[str]]:
    rows = np.arange(len(y))
    if len(y) > TEXTS:
        rows = np.unique(draw(np.random.default_rng(0), balanced(y, np.ones(len(y))), TEXTS))
    # Copies of one text count once, or its private words would pass for common ones.
    row_of = dict(zip(typed[name][rows], rows.tolist(), strict=True))
    text_of, rows_with = {row: text for text, row in row_of.items()}, defaultdict(list)
    for text, row in row_of.items():
        for word in words_of(text[:LONGEST_TEXT]):
            rows_with[word].append(row)
    common = {word: Counter(y[its].tolist()) for word, its in rows_with.items() if len(its) >= FEWEST_ROWS_TO_NAME}
    shares = np.bincount(y[list(text_of)], minlength=len(model.shares)) / len(text_of)

    def excess(word: str, k: int) -> float:
        return (common[word][k] - shares[k] * len(rows_with[word])) / len(rows_with[word]) ** 0.5

    classes = model.rare if len(shares) == 2 else np.argsort(-shares, kind="stable")[:MOST_CLASSES].tolist()
    pairs = [(k, word) for k in classes for word in sorted(common, key=lambda word: -excess(word, k))[:CANDIDATES]]
    pairs = [(k, word) for k, word in pairs if excess(word, k) > 2 * (shares[k] * (1 - shares[k])) ** 0.5]
    if not pairs:
        return {}
    examples = np.array([np.resize([row for row in rows_with[word] if y[row] == k], EXAMPLES) for k, word in pairs])
    shorter = [without_word(text_of[row], word) for (_, word), its in zip(pairs, examples, strict=True) for row in its]
    [after] = probabilities_after(model, typed, [Change(name, examples.ravel(), shorter)])
    before, asked = model.predict_proba(take(typed, examples.ravel())), y[examples.ravel()]
    effects = (log_odds(before, asked) - log_odds(after, asked)).reshape(-1, EXAMPLES).mean(1)
    ranked = [pairs[place] for place in np.argsort(-effects, kind="stable") if effects[place] > 0.05]
    words = {str(model.labels.values[k]): [word for its, word in ranked if its == k][:WORDS_SHOWN] for k in classes}
    return {label: its for label, its in words.items() if its}
