"""Training several recipes on the same rows, splits and seeds, and telling a real difference from noise."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from pathlib import PurePath
from statistics import mode

import numpy as np

from rarefind.checks.figures import no_better_than_base_rate, overfitting
from rarefind.decide.rule import Rule
from rarefind.errors import RarefindError
from rarefind.evaluation.comparison import paired, with_interval
from rarefind.evaluation.request import check_fair_sample
from rarefind.io.table import Table
from rarefind.metrics.curves import curve
from rarefind.metrics.intervals import Interval, intervals_of
from rarefind.metrics.scores import Metrics, Outcomes, Scored, compute_metrics, mean
from rarefind.notes import Note
from rarefind.parallel import mapper, one_blas_thread
from rarefind.progress import listening, progress
from rarefind.recipe import Recipe
from rarefind.results.check import Check
from rarefind.results.comparison import FIGURES, RECALLS, Comparison, Entry, Figures, LastEpoch, SeedRun
from rarefind.results.evaluation import Difference
from rarefind.training.dataset import Dataset
from rarefind.training.fit import fit
from rarefind.training.job import Job
from rarefind.training.prepare import prepare
from rarefind.training.validation import plan_validation

FEWEST_STEPS = 100


@dataclass(frozen=True)
class Outcome:
    """What comes back from wherever a recipe was trained."""

    positions: np.ndarray  # of the held-out rows in the file
    scored: Scored
    rule: Rule
    exercise: Metrics | None
    method: Note
    history: list[dict[str, float | None]]
    best_epoch: int
    steps: int
    overfitting: str
    seconds: float
    compile_seconds: float
    shortfall: Note | None


@dataclass(frozen=True)
class _Round:
    """One seed's results, on the rows that every recipe held out."""

    runs: dict[str, SeedRun]
    precisions: dict[str, np.ndarray | None]
    differences: dict[str, Difference | None]
    rows: int
    rare_rows: np.ndarray
    methods: dict[str, Note]
    checks: list[Check]


def compare(table: Table, job: Job, recipes: Mapping[str, Recipe], seeds: int = 1) -> Comparison:
    """Each recipe against the first, from `job.seed` on."""
    if len(recipes) < 2:
        raise RarefindError("There is nothing to compare: give two or more --recipe, or --vary KEY=A,B.")
    table, job = job.applied_to(table)
    check_fair_sample(table)
    # The largest sample that any recipe asks for, so that none has fewer rows than it would alone.
    largest = max(recipes.values(), key=lambda recipe: recipe.sampling.rows or np.inf)
    shared = {"sampling.rows": largest.sampling.rows}
    jobs = [replace(job, recipe=largest, seed=job.seed + offset) for offset in range(seeds)]
    data, leaks = prepare(table, jobs[0])
    sampled = len(data.rows) < data.census.rows.sum()

    def work() -> Iterator[tuple[str, Dataset, Job]]:
        for seeded in jobs:
            # The seed picks the sample. Where there is none, the rows need not be read again.
            rows = prepare(table, seeded)[0] if sampled and seeded is not jobs[0] else data
            for name, recipe in recipes.items():
                yield name, rows, replace(seeded, recipe=recipe.with_settings(shared))

    def outcomes() -> Iterator[Outcome]:
        progress("Training", 0, seeds * len(recipes))
        for done, outcome in enumerate(mapper.get()(run_recipe, work()), 1):
            progress("Training", done, seeds * len(recipes))
            yield outcome

    stream = outcomes()
    rounds = [
        _evaluate_seed(seeded.seed, dict(zip(recipes, islice(stream, len(recipes)), strict=True)), data.rare)
        for seeded in jobs
    ]
    names = [str(label) for label in data.labels.values]
    entries = [_entry(name, recipes, rounds) for name in recipes]
    return Comparison(
        data=PurePath(data.name).name,
        target=job.task.target,
        rows=int(data.census.rows.sum()),
        classes=dict(zip(names, data.census.rows.tolist(), strict=True)),
        rare=[names[k] for k in data.rare],
        columns={column.name: column.kind for column in data.columns},
        goal=str(job.task.goal),
        seeds=[seeded.seed for seeded in jobs],
        judged_rows=rounds[0].rows,
        recipes=entries,
        checks=[*leaks, *_undertrained(entries, recipes), *rounds[0].checks],
        notes=[*data.notes, *_caveats(list(recipes.values()), jobs, int(data.census.rows.max()))],
    )


def _undertrained(entries: list[Entry], recipes: Mapping[str, Recipe]) -> Iterator[Check]:
    """Recipes whose place in the ranking says little about them."""
    if guessing := [entry.name for entry in entries if not entry.beats_guessing]:
        yield Check("no-better-than-base-rate", None, Note("recipes-guess", names=", ".join(guessing)))
    # A recipe that stopped early had no use for more steps.
    short = [
        f"{entry.name} ({entry.runs[0].steps})"
        for entry in entries
        if any(run.steps < FEWEST_STEPS and len(run.history) == recipes[entry.name].epochs for run in entry.runs)
    ]
    if short:
        yield Check("few-steps", None, Note("few-steps", names=", ".join(short), fewest=FEWEST_STEPS))


def _caveats(recipes: list[Recipe], jobs: list[Job], largest_class: int) -> Iterator[Note]:
    most = jobs[0].recipe.sampling.rows
    if any(recipe.sampling.rows != most and 0 < recipe.sampling.rows < largest_class for recipe in recipes):
        yield Note("compared-on-largest-sample", rows=most)
    if len({recipe.split for recipe in recipes}) > 1:
        yield Note("compared-on-common-rows")
    if len(jobs) == 1:
        yield Note("compared-on-one-seed")


def run_recipe(work: tuple[str, Dataset, Job]) -> Outcome:
    """Its argument and its result can be pickled, so it can run on another machine."""
    from rarefind.engine.clock import timed
    from rarefind.engine.ensemble import epoch_shape

    name, data, job = work
    try:
        with one_blas_thread(), listening(None):  # One thread, to round as a cluster's workers do.
            fitted, seconds, compiling = timed(lambda: fit(data, plan_validation(data, job), job))
    except RarefindError as error:
        raise RarefindError(f"In {name}: {error}") from None
    rows = int(fitted.validation.split.train[0].sum())
    batch_size, steps = epoch_shape(job.recipe, rows, any(column.kind == "text" for column in data.columns))
    return Outcome(
        positions=data.rows.position[fitted.evaluated],
        scored=fitted.scored,
        rule=fitted.decision.rule,
        exercise=fitted.exercise,
        method=fitted.validation.split.method,
        history=fitted.history,
        best_epoch=fitted.best_epoch,
        steps=len(fitted.history) * (-(-rows // batch_size) if job.recipe.steps_per_epoch == "all" else steps),
        overfitting=overfitting(fitted.history, fitted.best_epoch, job.recipe.epochs),
        seconds=seconds,
        compile_seconds=compiling,
        shortfall=fitted.shortfall,
    )


def _evaluate_seed(seed: int, outcomes: dict[str, Outcome], rare: list[int]) -> _Round:
    # One seed deals the rows in one order for every split, so a hold-out is the same rows as the first folds.
    common = reduce(lambda rows, more: rows[np.isin(rows, more)], (outcome.positions for outcome in outcomes.values()))
    if not len(common):
        raise RarefindError(
            "No row was held out from every recipe, so they cannot be compared. There are too few rows."
        )
    scores = {name: outcome.scored.take(np.isin(outcome.positions, common)) for name, outcome in outcomes.items()}
    first, *others = outcomes

    def run(outcome: Outcome, scored: Scored) -> SeedRun:
        same_rows = len(outcome.positions) == len(common)
        totals = Outcomes.of(scored, outcome.rule(scored.probabilities))
        tuned = compute_metrics(scored, totals, rare)
        intervals = intervals_of(tuned, scored, totals, rare, out_of_fold=True)
        likeliest = scored.probabilities.argmax(1) if scored.tags is None else scored.probabilities > 0.5
        return SeedRun(
            seed=seed,
            argmax=_figures(compute_metrics(scored, likeliest, rare)),
            tuned=_figures(tuned),
            exercise=_figures(outcome.exercise) if outcome.exercise and same_rows else None,
            seconds=outcome.seconds,
            compile_seconds=outcome.compile_seconds,
            best_epoch=outcome.best_epoch,
            steps=outcome.steps,
            overfitting=outcome.overfitting,
            beats_guessing=not no_better_than_base_rate(tuned, intervals, scored, rare),
            history=outcome.history,
        )

    return _Round(
        runs={name: run(outcomes[name], scored) for name, scored in scores.items()},
        precisions={name: _precisions(scored, rare) for name, scored in scores.items()},
        differences={name: paired(name, first, scores, rare) for name in others},
        rows=len(common),
        rare_rows=common[np.isin(scores[first].y, rare)],
        methods={name: outcome.method for name, outcome in outcomes.items()},
        checks=[
            Check("goal-not-met", None, Note("in-part", part=name, note=outcome.shortfall))
            for name, outcome in outcomes.items()
            if outcome.shortfall
        ],
    )


def _figures(metrics: Metrics) -> Figures:
    return {name: getattr(metrics, name) for name in FIGURES}


def _precisions(scored: Scored, rare: list[int]) -> np.ndarray | None:
    """At each of RECALLS, as a mean over the rare classes."""
    curves = [curve(scored.has(k), scored.probabilities[:, k], scored.weight) for k in rare]
    each = [
        ranked.precision[np.searchsorted(ranked.recall, np.array(RECALLS) - 1e-9)]
        for ranked in curves
        if ranked.defined
    ]
    return np.mean(each, axis=0) if each else None


def _entry(name: str, recipes: Mapping[str, Recipe], rounds: list[_Round]) -> Entry:
    def averaged(each: list[Figures]) -> Figures:
        return {figure: mean(figures[figure] for figures in each) for figure in FIGURES}

    first = next(iter(recipes))
    runs, first_runs = ([seed.runs[key] for seed in rounds] for key in (name, first))
    exercises = [run.exercise for run in runs if run.exercise]
    precisions = [known for seed in rounds if (known := seed.precisions[name]) is not None]
    return Entry(
        name=name,
        method=rounds[0].methods[name],
        argmax=averaged([run.argmax for run in runs]),
        tuned=averaged([run.tuned for run in runs]),
        exercise=averaged(exercises) if exercises else None,
        seconds=float(np.mean([run.seconds for run in runs])),
        difference=over_seeds(
            [gain for seed in rounds if (gain := seed.differences.get(name))], [seed.rare_rows for seed in rounds]
        ),
        last_epoch=None if name == first else _last_epoch(runs, first_runs, recipes[name], recipes[first]),
        overfitting=mode(run.overfitting for run in runs),
        beats_guessing=2 * sum(run.beats_guessing for run in runs) > len(runs),
        precisions=np.mean(precisions, axis=0).round(4).tolist() if precisions else None,
        runs=runs,
    )


def _last_epoch(runs: list[SeedRun], first_runs: list[SeedRun], recipe: Recipe, first: Recipe) -> LastEpoch | None:
    """Plain log loss is comparable between any two recipes, and validation loss only under one loss and class mix."""
    both = [*runs, *first_runs]
    if all(run.exercise for run in both):
        losses = [run.exercise["log_loss"] for run in both if run.exercise]
    elif (recipe.loss, recipe.sampling, recipe.split) == (first.loss, first.sampling, first.split):
        losses = [run.history[-1].get("val_loss") for run in both]
    else:
        return None
    if None in losses:
        return None
    own, firsts = np.array(losses).reshape(2, -1)
    return LastEpoch(float(own.mean()), float(firsts.mean()), int((own < firsts).sum()))


def over_seeds(differences: list[Difference], rare_rows: list[np.ndarray]) -> Difference | None:
    """The mean difference. Its interval joins the luck of the rows with that of training, by Student's t."""
    if len(differences) < 2:
        return differences[0] if differences else None
    from scipy.special import stdtrit

    gains = np.array([found.ap for found in differences])
    margins = np.mean([(found.ap - found.interval.low, found.interval.high - found.ap) for found in differences], 0)
    # More seeds narrow the rows' margin only as far as they hold out other rows.
    overlap = np.mean([len(rows) for rows in rare_rows]) / len(np.unique(np.concatenate(rare_rows)))
    training = stdtrit(len(gains) - 1, 0.975) ** 2 * gains.var(ddof=1) / len(gains)
    gain, (below, above) = float(gains.mean()), np.sqrt(overlap * margins**2 + training).tolist()
    interval = Interval(max(-1.0, gain - below), min(1.0, gain + above))
    return with_interval(replace(differences[0], ap=gain), interval)
