"""Which columns and words a model relies on, from a small class-balanced sample."""

from collections import defaultdict

import numpy as np

from rarefind.arrays import balanced, draw
from rarefind.columns.batch import Batch
from rarefind.columns.words import without_word, words_of
from rarefind.explain.occlusion import Change, input_groups, log_odds, probabilities_after
from rarefind.limits import FEWEST_ROWS_TO_NAME
from rarefind.model.model import Decision
from rarefind.model.scorer import Scorer

SCORED_ROWS = 1_600  # over all columns
TEXTS = 3_000
CHARACTERS = 3_000_000  # over those texts
MOST_CLASSES = 6
MOST_TEXT_COLUMNS = 2
CANDIDATES = 16
EXAMPLES = 4
WORDS_SHOWN = 10


def column_importance(
    scorer: Scorer, decision: Decision, typed: Batch, y: np.ndarray, weight: np.ndarray
) -> dict[str, float]:
    """Permutation importance: each input group's share of the change in the scores, largest first."""
    groups, rng = input_groups(scorer), np.random.default_rng(0)
    if len(groups) == 1:
        return dict.fromkeys(groups, 1.0)
    unread = {name: 0.0 for name, columns in groups.items() if scorer.unread.issuperset(columns)}
    groups = {name: columns for name, columns in groups.items() if name not in unread}
    names = list(groups)
    size = int(np.clip(SCORED_ROWS // max(1, len(names)), 32, 240))
    sample = typed.take(draw(rng, balanced(y, weight), size))
    changes = [
        Change(np.arange(size), Batch({name: sample[name] for name in columns}).take(rng.permutation(size)))
        for columns in groups.values()
    ]

    def rebalanced(probabilities: np.ndarray) -> np.ndarray:
        """Halfway to equal classes, where a rare class's scores neither all round to 0 nor all to 1."""
        odds = probabilities / np.sqrt(np.maximum(decision.shares, 1e-12))
        return odds / (odds + 1 - probabilities if decision.rule.tags else odds.sum(1, keepdims=True))

    before = rebalanced(scorer.predict_proba(sample))
    moved = np.array(
        [((rebalanced(after) - before) ** 2).sum() for after in probabilities_after(scorer, sample, changes)]
    )
    shares = moved / max(moved.sum(), 1e-300)
    return {names[place]: round(float(shares[place]), 4) for place in np.argsort(-shares, kind="stable")} | unread


def top_words(
    scorer: Scorer,
    decision: Decision,
    typed: Batch,
    y: np.ndarray,
    importance: dict[str, float],
    tags: np.ndarray | None = None,
) -> dict[str, dict[str, list[str]]]:
    """By text column and label, the common words that raise that label's score most. With `tags`, `y` is a stratum."""
    has_label = y[:, None] == np.arange(len(decision.shares)) if tags is None else tags.astype(bool)
    kinds = {column.name: column.kind for column in scorer.inputs}
    texts = [name for name, share in importance.items() if kinds.get(name) == "text" and share >= 0.01]
    found = {name: _column_words(scorer, decision, typed, y, has_label, name) for name in texts[:MOST_TEXT_COLUMNS]}
    return {name: words for name, words in found.items() if words}


def _column_words(
    scorer: Scorer, decision: Decision, typed: Batch, y: np.ndarray, has_label: np.ndarray, name: str
) -> dict[str, list[str]]:
    rows, size = np.arange(len(y)), min(TEXTS, int(CHARACTERS / (typed[name].str.len_chars().mean() + 1)) + 1)
    if len(y) > size:
        rows = np.unique(draw(np.random.default_rng(0), balanced(y, np.ones(len(y))), size))
    # Duplicates of a text count once, or words that only it has would pass for common ones.
    row_of = dict(zip(typed[name][rows], rows.tolist(), strict=True))
    text_of, rows_with = {row: text for text, row in row_of.items()}, defaultdict(list)
    for text, row in row_of.items():
        for word in words_of(text):
            rows_with[word].append(row)
    common = {word: has_label[rows].sum(0) for word, rows in rows_with.items() if len(rows) >= FEWEST_ROWS_TO_NAME}
    shares = has_label[list(text_of)].mean(0)

    def excess(word: str, k: int) -> float:
        return (common[word][k] - shares[k] * len(rows_with[word])) / len(rows_with[word]) ** 0.5

    classes = decision.rare if len(decision.rare) == 1 else np.argsort(-shares, kind="stable")[:MOST_CLASSES].tolist()
    pairs = [(k, word) for k in classes for word in sorted(common, key=lambda word: -excess(word, k))[:CANDIDATES]]
    pairs = [(k, word) for k, word in pairs if excess(word, k) > 2 * (shares[k] * (1 - shares[k])) ** 0.5]
    if not pairs:
        return {}
    examples = np.array(
        [np.resize([row for row in rows_with[word] if has_label[row, k]], EXAMPLES) for k, word in pairs]
    )
    shorter = [without_word(text_of[row], word) for place, (_, word) in enumerate(pairs) for row in examples[place]]
    [after] = probabilities_after(scorer, typed, [Change(examples.ravel(), {name: shorter})])
    before, labels = scorer.predict_proba(typed.take(examples.ravel())), np.repeat([k for k, _ in pairs], EXAMPLES)
    moved = log_odds(before, labels, decision.rule.tags) - log_odds(after, labels, decision.rule.tags)
    effects = moved.reshape(-1, EXAMPLES).mean(1)
    ranked = [pairs[place] for place in np.argsort(-effects, kind="stable") if effects[place] > 0.05]
    by_label = {decision.names[k]: [word for index, word in ranked if index == k][:WORDS_SHOWN] for k in classes}
    return {label: words for label, words in by_label.items() if words}
