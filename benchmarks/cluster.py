"""What each pass costs per partition, what Ray adds, and what that implies for a billion rows. Prints Markdown.

    python benchmarks/cluster.py FOLDER [--rows N] [--part-rows N]

FOLDER holds PaySim as train.csv. It is cut into CSV parts, and a model is trained on them. Each pass then runs in
this process, with everything pickled as it is for a cluster, so that the CPU time of the tasks can be told from the
driver's. Ray's own costs come from a local cluster.
"""

import argparse
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from typing import Any

from rarefind.cluster import LOCAL, connect, run_task
from rarefind.drift.check import check_drift
from rarefind.evaluation.evaluate import evaluate
from rarefind.evaluation.request import Request
from rarefind.io.open import open_table
from rarefind.io.write import write_table
from rarefind.model.model import Model
from rarefind.parallel import cores, mapper, mapping_with
from rarefind.scoring.predict import predictions
from rarefind.scoring.queue import Queue
from rarefind.task import Task
from rarefind.training.job import Job
from rarefind.training.prepare import prepare
from rarefind.training.train import train

JOB = Job(Task("isFraud"))
TARGET = JOB.target
BILLION = 10**9
CORES = 64
IDLE_TASKS = 500


@dataclass
class MeasuringMapper:
    """A mapper that adds up what its tasks cost."""

    passes: int = 0
    seconds: float = 0
    returned: int = 0

    def __call__(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        self.passes += 1
        shared = pickle.dumps(function)
        for item in map(pickle.dumps, items):
            began = process_time()
            result = run_task(shared, item)
            self.seconds += process_time() - began
            self.returned += len(result)
            yield pickle.loads(result)


def split(source: Path, folder: Path, rows: int | None, part_rows: int) -> list[int]:
    """The number of rows in each part."""
    sizes: list[int] = []
    with source.open("rb") as file:
        header, lines = next(file), islice(file, rows)
        while part := list(islice(lines, part_rows)):
            (folder / f"part-{len(sizes)}.csv").write_bytes(b"".join([header, *part]))
            sizes.append(len(part))
    return sizes


def measure(parts: Path, model: Model, out: Path) -> Iterator[tuple[str, MeasuringMapper, float]]:
    """Each command's passes, with the driver's CPU seconds."""
    commands = {
        "`train`: count and sample": lambda table: prepare(table, JOB),
        "`predict` to Parquet": lambda table: write_table(predictions(model, table), out),
        "`predict --top 1000`": lambda table: list(predictions(model, table, queue=Queue(1000))),
        "`evaluate`": lambda table: evaluate({"model": model}, table, Request(JOB.task)),
        "`drift`": lambda table: check_drift(model, table),
    }
    for name, command in commands.items():
        cost, began = MeasuringMapper(), process_time()
        with mapping_with(cost):
            command(open_table(parts, TARGET.columns))
        yield name, cost, process_time() - began - cost.seconds


def ray_costs(model: Model) -> tuple[float, float]:
    """Seconds to start, and seconds of a core per task that is handed the model and does nothing."""
    idle, began = partial(lambda model, item: item, model), perf_counter()
    with connect(LOCAL):
        list(mapper.get()(idle, range(4 * cores())))
        started = perf_counter()
        list(mapper.get()(idle, range(IDLE_TASKS)))
        return started - began, (perf_counter() - started) * cores() / IDLE_TASKS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, help="read only the first N rows")
    parser.add_argument("--part-rows", type=int, default=500_000)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        (parts := Path(scratch, "parts")).mkdir()
        sizes = split(arguments.folder / "train.csv", parts, arguments.rows, arguments.part_rows)
        model = train(open_table(parts, TARGET.columns), JOB).model
        costs = list(measure(parts, model, Path(scratch, "scores.parquet")))
    start, per_task = ray_costs(model)

    rows, size = sum(sizes), sizes[0]
    print(f"Measured on {rows:,} rows in {len(sizes)} CSV parts, on {cores()} cores. Per part of {size:,} rows:\n")
    print("| Command | Passes | Workers' CPU | Sent back | Driver's CPU |\n|---|---|---|---|---|")
    for name, cost, driver in costs:
        work, sent, on_driver = (total * size / rows for total in (cost.seconds, cost.returned / 1e6, driver))
        print(f"| {name} | {cost.passes} | {work:.2f} s | {sent:.2f} MB | {on_driver:.3f} s |")
    print(f"\nA local cluster starts in {start:.1f} s. Ray adds {1000 * per_task:.0f} ms of a core to each task.\n")
    print(f"**An estimate, not a measurement:** a billion such rows, in {BILLION // size:,} parts.\n")
    print(f"| Command | Workers' CPU | Spread over {CORES} cores | Driver's CPU, at most |\n|---|---|---|---|")
    for name, cost, driver in costs:
        work = BILLION * (cost.seconds / rows + cost.passes * per_task / size)
        print(f"| {name} | {work / 60:,.0f} min | {work / CORES:,.0f} s | {driver * BILLION / rows:,.0f} s |")


if __name__ == "__main__":
    main()
