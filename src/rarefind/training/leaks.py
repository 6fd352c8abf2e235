"""Setting aside the columns that restate the label, before anything is trained on them."""

from rarefind.checks.leaks import Evidence
from rarefind.columns.cells import fold
from rarefind.notes import Note
from rarefind.results.check import Check
from rarefind.training.dataset import Dataset
from rarefind.training.job import Job

REASON = Note("column-leak")
NEARLY_PERFECT = 0.8
MOST_POINTED_OUT = 3
MOST_RELATED = 4


def evidence_of(data: Dataset) -> Evidence:
    return Evidence(data.columns, data.sample.typed, data.sample.rows, data.labels.values, data.rare)


def drop_leaks(data: Dataset, job: Job) -> tuple[Dataset, list[Check]]:
    """The data without its leaks, and a check for each one, whether it was set aside or kept."""
    evidence = evidence_of(data)
    leaks = evidence.leaks()
    wanted = {fold(name) for name in (*job.task.keep, *(column.name for column in job.like))}
    aside = [name for name in leaks if job.drops_leaks and fold(name) not in wanted]
    last = bool(aside) and not evidence.informative(without=aside)

    def check(name: str) -> Check:
        if name in aside and not last:
            return Check("leak", name, leaks[name].then(Note("leak-dropped")))
        why = Note("leak-only-signal" if name in aside else "leak-chosen")
        return Check("leak", name, leaks[name].then(why.then(Note("leak-warning"))))

    return data if last or not aside else data.without(dict.fromkeys(aside, REASON)), [check(name) for name in leaks]


def point_out_strength(
    data: Dataset, importance: dict[str, float], ap: float | None, leaks: list[Check]
) -> list[Check]:
    """Columns, or one relation between two, that give nearly the whole answer. They are kept."""
    if ap is None or ap < NEARLY_PERFECT:
        return []
    # History is made only of what was known in time.
    data = data.without(dict.fromkeys(data.history.names if data.history else (), REASON))
    evidence, named = evidence_of(data), {check.column for check in leaks}
    strong = evidence.strong_columns()
    checks = [
        Check("strong-column", name, Note("strong-column", column=name))
        for name in sorted(strong, key=lambda name: -importance[name])[:MOST_POINTED_OUT]
        if name not in named
    ]
    relied_on = [name for name, share in importance.items() if share >= 0.05 and name in data.typed][:MOST_RELATED]
    if not strong and (pair := evidence.strong_relation(relied_on)):
        message = Note("one-relation", left=pair[0], right=pair[1])
        checks.append(Check("one-relation", pair[0], message))
    return checks
