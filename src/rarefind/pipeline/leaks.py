"""Setting aside the columns that restate the label, before anything is trained on them."""

from rarefind.data.cells import fold
from rarefind.diagnose.check import Check
from rarefind.diagnose.leaks import Evidence
from rarefind.pipeline.dataset import Dataset
from rarefind.pipeline.job import Job

REASON = "restates the label"
NEARLY_PERFECT = 0.8
MOST_POINTED_OUT = 3
MOST_RELATED = 4


def evidence_of(data: Dataset) -> Evidence:
    return Evidence(data.columns, data.glance.typed, data.glance.rows, data.labels.values, data.rare)


def screen_leaks(data: Dataset, job: Job) -> tuple[Dataset, list[Check]]:
    """The data without its leaks, and a check for each one, whether it was set aside or kept."""
    evidence = evidence_of(data)
    leaks = evidence.leaks()
    wanted = {fold(name) for name in (*job.keep, *(column.name for column in job.like))}
    aside = [name for name in leaks if job.set_aside_leaks and fold(name) not in wanted]
    last = bool(aside) and not evidence.informative(without=aside)

    def check(name: str) -> Check:
        if name in aside and not last:
            step = "It was set aside. If it is known before the label is, bring it back with --keep."
            return Check("leak", name, f"{leaks[name]} {step}")
        why = "as no other column is informative" if name in aside else "as you chose it"
        step = f"It was kept, {why}. Unless it is known before the label is, these figures are false: drop it."
        return Check("leak", name, f"{leaks[name]} {step}")

    return data if last or not aside else data.without(dict.fromkeys(aside, REASON)), [check(name) for name in leaks]


def point_out_strength(
    data: Dataset, importance: dict[str, float], ap: float | None, leaks: list[Check]
) -> list[Check]:
    """Columns, or one relation between two, that give nearly the whole answer. They are kept."""
    if ap is None or ap < NEARLY_PERFECT:
        return []
    evidence, named = evidence_of(data), {check.column for check in leaks}
    strong = evidence.strong_columns()
    checks = [
        Check(
            "strong-column",
            name,
            f"{name!r} alone all but gives the label. Make sure that it is known before the label is.",
        )
        for name in sorted(strong, key=lambda name: -importance[name])[:MOST_POINTED_OUT]
        if name not in named
    ]
    relied_on = [name for name, share in importance.items() if share >= 0.05][:MOST_RELATED]
    if not strong and (pair := evidence.strong_relation(relied_on)):
        message = (
            f"The model rests on one relation, between {pair[0]!r} and {pair[1]!r}. Make sure that it holds in live "
            "rows, and train without one of them to see what is left."
        )
        checks.append(Check("one-relation", pair[0], message))
    return checks
