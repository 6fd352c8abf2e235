"""Training on a search's labels. They were picked by a model, so they are no sample of the pool.

Unlabelled rows stand in for the common class, and an audit's weights give the calibration and the figures.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from rarefind.decide.calibration import Calibration, fit_calibration
from rarefind.decide.choose import choose_rule
from rarefind.errors import RarefindError
from rarefind.evaluation.audit import check_promise, with_audit_figures
from rarefind.io.table import Table
from rarefind.metrics.scores import Scored
from rarefind.model.scorer import Scorer
from rarefind.notes import Note
from rarefind.sampling.labelling import CHANCE, LABEL, ROUND, id_columns, key_columns, label_column, match_rows
from rarefind.search.answers import BLANK, RARE, Answers, answer_columns, answers_of, classes_among, lines_of, unified
from rarefind.search.audit import audit_weights
from rarefind.search.progress import search_progress
from rarefind.training import train as ordinary
from rarefind.training.dataset import Dataset
from rarefind.training.fit import Fitted, fit, pooled_costs
from rarefind.training.job import Job
from rarefind.training.validation import Validation

MOST_STAND_INS, FEWEST_STAND_INS = 10_000, 1_000
STAND_IN_BYTES = 5_000_000
STAND_IN_WEIGHT = 200  # of them all, in labels
# With fewer rare labels than these, a network cannot tell when to stop, and logistic regression does better.
NETWORK_LABELS_TABLE, NETWORK_LABELS_TEXT = 50, 1_000


def train(table: Table, job: Job) -> ordinary.Trained:
    """An ordinary training, unless the job's labels file is a search's."""
    if (answers := _search_answers(table, job)) is None:
        return ordinary.train(table, job)
    if not (answers.answer == RARE).any():
        raise RarefindError(f"No row is labelled {answers.rare!r}, so there is nothing to learn from.")
    search, labelled = search_progress(answers, table.rows), answers.labelled
    check_promise(job.task.goal, search.audited)

    # For each row of the pool: its class, how many rows it stands for, and how many by the audit.
    classes, weight, audit = np.full(table.rows, BLANK), np.ones(table.rows), np.full(table.rows, np.nan)
    stand_ins = _stand_ins(table, labelled, job.seed)
    classes[stand_ins], weight[stand_ins] = 0, search.unlabelled / max(1, len(stand_ins))
    classes[labelled] = answers.answer[answers.answer != BLANK]
    audit[labelled] = audit_weights(answers, table.rows) if search.audited else 1
    labels = pl.Series(job.task.target, [*answers.classes, None], strict=False).gather(classes % 3)
    task = replace(job.task, positive=labels[int(classes.argmax())], time=False)
    task = replace(task, drop=(*task.drop, *answer_columns(table, task)))

    fitting = _Fitting(audit, bool(search.audited))
    trained = ordinary.train(table, replace(job, task=task, labels=labels, weights=weight, label_table=None), fitting)
    model, report = trained.model, trained.model.provenance.report
    counts = np.where(np.arange(2) == model.decision.rare[0], search.found, search.labelled - search.found)
    report = replace(
        report,
        rows=search.labelled,
        classes=dict(zip(report.classes, counts.tolist(), strict=True)),
        notes=[
            *answers.notes,
            *(note for note in report.notes if note.code != "unlabelled"),
            Note("search-stand-ins", count=len(stand_ins), label=answers.common),
        ],
        options={key: value for key, value in report.options.items() if key != "time"},
        search=search,
        # Each of these would be measured against the stand-ins, whose labels are guesses.
        time_split=None,
        new_values=[],
        exercise=None,
    )
    provenance = replace(model.provenance, report=report, pool_scores=fitting.pool_scores)
    model = replace(model, task=replace(model.task, time=job.task.time or None), provenance=provenance)
    return replace(trained, model=with_audit_figures(model, fitting.shortfall))


def _search_answers(table: Table, job: Job) -> Answers | None:
    """None for a file that labels most rows, has many classes, or is a bare list, and for a log's late labels."""
    task, labels = job.task, job.label_table
    roles = (task.blank_is, task.base_rate, task.weight, job.weights, task.label_delay, task.label_time, job.as_of)
    if labels is None or job.labels is not None or any(role is not None for role in roles):
        return None
    if task.entities or task.tags or task.tag_columns or task.unknown:
        return None
    if (label := label_column(task, labels)) is None or not (batches := list(labels.batches())):
        return None
    raw = pl.concat(batches, how="vertical_relaxed")
    key, source = key_columns(table, id_columns(table, task), task, labels, raw)
    lines = lines_of(raw, source, label)
    if not labels.has(ROUND) and (task.time or len(classes_among(unified(lines[LABEL], task.positive))) > 2):
        return None
    locate = partial(match_rows, table, key)
    answered = lines.drop_nulls(LABEL)
    if answered.is_empty() or answered[CHANCE].is_nan().all() and 2 * locate(answered).height >= table.rows:
        return None
    return answers_of(labels.name, lines, locate, task.positive)


def _stand_ins(table: Table, labelled: np.ndarray, seed: int) -> np.ndarray:
    head = next(table.batches())[:1_000]
    size = int(np.clip(STAND_IN_BYTES * head.height / max(1, head.estimated_size()), FEWEST_STAND_INS, MOST_STAND_INS))
    unlabelled = np.delete(np.arange(table.rows), labelled)
    return np.random.default_rng(seed).choice(unlabelled, min(size, len(unlabelled)), replace=False)


class _Fitting:
    """Training's own step, with weights that suit learning, and then a calibration and a rule that suit the pool."""

    def __init__(self, audit: np.ndarray, audited: bool) -> None:
        """`audit` has a weight for each labelled row of the pool, and NaN for the rest."""
        self._audit, self._audited = audit, audited
        self.pool_scores: Scored | None = None
        self.shortfall: Note | None = None

    def __call__(self, data: Dataset, validation: Validation, job: Job) -> Fitted:
        rows, audit = data.rows, self._audit[data.rows.position]
        labelled = ~np.isnan(audit)
        learning = _learning_weights(data, labelled)
        fitted = fit(
            replace(data, rows=replace(rows, weight=learning, count=learning)), validation, _with_learner(job, data)
        )

        # With no audit, all that is known is that the pool holds at least the rare rows that were found.
        weight = np.nan_to_num(audit) * rows.weight / rows.count if self._audited else rows.weight
        held = Scored(
            rows.y[fitted.evaluated],
            fitted.scored.probabilities,
            weight[fitted.evaluated],
            np.ones(len(fitted.evaluated)),
        )
        logits, counted = np.log(held.probabilities + 1e-300), held.weight > 0
        calibration = fit_calibration(logits[counted], held.y[counted], held.weight[counted], np.zeros(2))
        held = replace(held, probabilities=calibration(np, logits))
        scorer = _recalibrated(fitted.scorer, calibration, 1 - data.rare[0])

        goal, scored, evaluated = job.task.goal, held.take(counted), fitted.evaluated[counted]
        costs = data.quantity(goal.cost_column, "the cost of a miss")[evaluated] if goal.cost_column else None
        choice = choose_rule(goal, scored, data.labels, data.rare, costs)
        decision = replace(
            fitted.decision,
            shares=(np.bincount(rows.y, weight, 2) / weight.sum()).tolist(),
            rule=choice.rule,
            held_out=scored,
            costs=pooled_costs(data, scored, evaluated, job),
        )
        self.shortfall = choice.shortfall
        if self._audited:
            self.pool_scores = _pool_scores(scorer, data.take(np.flatnonzero(labelled)), scored)
        shown = labelled[fitted.evaluated] & counted
        history = [record | {"val_ap": None} for record in fitted.history]
        return replace(
            fitted,
            scorer=scorer,
            decision=decision,
            evaluated=fitted.evaluated[shown],
            scored=held.take(shown),
            history=history,
        )


def _learning_weights(data: Dataset, labelled: np.ndarray) -> np.ndarray:
    is_rare = data.rows.y == data.rare[0]
    weight = np.where(labelled, 1, min(1, STAND_IN_WEIGHT / max(1, (~labelled).sum())))
    # A copy of a rare row is no stand-in for the common class.
    weight[~labelled & np.isin(data.group_ids, data.group_ids[is_rare])] *= 1e-3
    weight[is_rare] *= max(1, weight[~is_rare].sum() / is_rare.sum()) ** 0.5
    return weight


def _with_learner(job: Job, data: Dataset) -> Job:
    has_text = any(column.kind == "text" for column in data.columns)
    enough = NETWORK_LABELS_TEXT if has_text else NETWORK_LABELS_TABLE
    if job.recipe.layers != "auto" or data.census.rows[data.rare[0]] >= enough:
        return job
    return replace(job, recipe=job.recipe.with_settings({"layers": []}))


def _recalibrated(scorer: Scorer, after: Calibration, common: int) -> Scorer:
    """With one more calibration after its last. That must then be the last for every row, so there is no cascade."""
    last = scorer.blend or scorer.calibration
    both = Calibration(after.slope * last.slope, after.slope * last.bias + after.bias)
    scorer = replace(scorer, common=common)
    return replace(scorer, blend=both, cascade=1e-100) if scorer.blend else replace(scorer, calibration=both)


def _pool_scores(scorer: Scorer, labelled: Dataset, held: Scored) -> Scored:
    """The pool as the saved model scores it: the labelled rows themselves, and the audit's for the unlabelled ones."""
    others = held.take(held.weight > 1)
    y = np.r_[labelled.rows.y, others.y]
    probabilities = np.vstack([scorer.predict_proba(labelled.typed), others.probabilities])
    return Scored(y, probabilities, np.r_[np.ones(len(labelled.rows)), others.weight - 1], np.ones(len(y)))
