"""The one training loop, for a single model or for members that advance and stop together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf, isfinite

import jax
import numpy as np

from rarefind.engine.epoch import Batches, Program, Tree, init_state, run_epoch
from rarefind.engine.runtime import compile_cache, find_device
from rarefind.engine.stopping import Patience, ReduceOnPlateau
from rarefind.errors import RarefindError
from rarefind.parallel import in_threads, prefetched
from rarefind.recipe import Plateau, Stopping

# An epoch's figures: epoch (from 1), rate, loss and accuracy, then whatever validation adds, such as val_loss.
Record = dict[str, float | None]


@dataclass(frozen=True)
class Learner:
    weights: Tree
    batches: Callable[[], Batches]  # a new epoch's at each call


@dataclass(frozen=True)
class Run:
    best: list[Tree]  # each learner's weights after the best epoch
    last: list[Tree]
    best_epoch: int
    history: list[Record]


@compile_cache()
def train(
    program: Program,
    learners: Sequence[Learner],
    validate: Callable[[list[Tree]], Record],
    *,
    rate: float,
    epochs: int,
    stopping: Stopping,
    plateau: Plateau,
    callback: Callable[[Record, list[Tree]], object] | None = None,
    eager: bool = False,
    device: str = "auto",
) -> Run:
    """Train until `epochs` or patience run out, or `callback` returns True."""
    place = find_device(device)
    with jax.default_device(place), jax.enable_x64(False):
        states = [jax.device_put(init_state(program, learner.weights), place) for learner in learners]
    schedule = ReduceOnPlateau(rate, plateau.patience, plateau.factor, plateau.floor)
    patience = Patience(int(stopping.patience), stopping.min_gain, near_perfect=stopping.metric == "ap")
    ahead = len(learners) == 1 and not eager  # A lone network leaves a core free to shuffle the next epoch's rows.
    feeds = [prefetched(learner.batches, epochs) if ahead else iter(learner.batches, None) for learner in learners]

    def advance(member: int) -> np.ndarray:
        states[member], totals = run_epoch(program, states[member], next(feeds[member]), schedule.rate, eager)
        return totals

    history: list[Record] = []
    best_score, best, best_epoch = inf, [], 0
    for epoch in range(1, epochs + 1):
        loss, correct, rows = np.sum(in_threads(advance, range(len(states))), axis=0).tolist()
        weights = [state.average if program.averaging else state.weights for state in states]
        record = {"epoch": epoch, "rate": schedule.rate, "loss": loss / rows, "accuracy": correct / rows}
        history.append(record | validate(weights))
        score = _stopping_score(history[-1], stopping)
        if score is not None and not isfinite(score):
            raise RarefindError(
                f"The validation loss is NaN or infinite after step {int(states[0].steps)}. The likely cause is "
                f"such values in the validation rows, or too high a learning rate ({schedule.rate:g})."
            )
        if score is None or score < best_score:
            best_score, best, best_epoch = inf if score is None else score, weights, epoch
        held_out_loss = history[-1].get("val_loss")
        schedule.observe(loss / rows if held_out_loss is None else held_out_loss)
        asked_to_stop = callback is not None and _is_true(callback(history[-1], weights))
        if asked_to_stop or (score is not None and patience.runs_out(score)):
            break
    return Run(best, weights, best_epoch, history)


def _is_true(answer: object) -> bool:
    """Only a boolean stops training, so that `lambda record, _: log.write(...)` does not."""
    return answer is True or (getattr(answer, "dtype", None) == np.bool_ and bool(answer))


def _stopping_score(record: Record, stopping: Stopping) -> float | None:
    """What stopping minimises, or None with nothing held out. Without an AP it is the loss."""
    loss, ap = record.get("val_loss"), record.get("val_ap")
    if stopping.metric == "loss" or ap is None or loss is None:
        return loss
    # On few rare rows AP is jumpy, and on easy data it is stuck at 1: a little of the loss settles both.
    return 1 - ap + 0.03 * loss
