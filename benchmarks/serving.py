"""Live scoring beside LightGBM and CatBoost: one row, requests per second, and a minute of mixed load.

    python benchmarks/serving.py FOLDER [--seconds 60] [--model FILE]

FOLDER holds PaySim as train.csv. The peers have their default sizes, and train on every fraud and one row in 50.
All traffic stays on loopback, and the clients share the machine with the server. Memory is read from Linux's /proc.
The exit status is 1 if a target is missed.
"""

import argparse
import asyncio
import json
import multiprocessing
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import cycle, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import rarefind
from rarefind.model.file import load_model
from rarefind.model.model import Model
from rarefind.serve.rows import PostedRow
from rarefind.serve.run import run_server
from rarefind.serve.scorer import RowScorer

TARGET = "isFraud"
NUMBERS = ["step", "amount", "oldbalanceOrg", "newbalanceOrig", "oldbalanceDest", "newbalanceDest"]
TYPES = pd.CategoricalDtype(["CASH_IN", "CASH_OUT", "DEBIT", "PAYMENT", "TRANSFER"])
ROWS = 500
ROUNDS = 5
CLIENTS = 32
SPEED_UP = 2
MOST_GROWTH_MB = 10

Row = dict[str, Any]


def peer_frame(rows: Sequence[Row]) -> pd.DataFrame:
    columns = {name: np.array([row[name] for row in rows], float) for name in NUMBERS}
    return pd.DataFrame(columns | {"type": pd.Categorical([row["type"] for row in rows], dtype=TYPES)})


def train_peers(payments: pl.LazyFrame) -> dict[str, Any]:
    """Each peer's `predict_proba`."""
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier

    sample = payments.filter((pl.col(TARGET) == 1) | (pl.int_range(pl.len()) % 50 == 0)).collect()
    x, y = peer_frame(sample.to_dicts()), sample[TARGET].to_numpy()
    lightgbm = LGBMClassifier(verbose=-1, reg_lambda=10.0).fit(x, y)
    catboost = CatBoostClassifier(verbose=0, cat_features=["type"], allow_writing_files=False).fit(x, y)
    # For one row, more threads only cost time.
    return {
        "LightGBM": partial(lightgbm.predict_proba, num_threads=1),
        "CatBoost": partial(catboost.predict_proba, thread_count=1),
    }


def microseconds(calls: dict[str, tuple[Callable[[Any], Any], list[Any]]]) -> dict[str, float]:
    """Each call's mean time over its inputs: the median of several rounds, taken in turns."""
    rounds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, (call, inputs) in calls.items():
            start = time.perf_counter()
            for row in inputs:
                call(row)
            rounds[name].append(1e6 * (time.perf_counter() - start) / len(inputs))
    return {name: float(np.median(times)) for name, times in rounds.items()}


def time_single_rows(ours: Any, peers: dict[str, Any], rows: list[Row]) -> dict[str, float]:
    calls = {
        "rarefind, a dict": (ours.predict_proba, rows),
        "rarefind, a pandas frame": (ours.predict_proba, [pd.DataFrame([row]) for row in rows]),
    }
    frames = [peer_frame([row]) for row in rows]
    return microseconds(calls | {name: (peer, frames) for name, peer in peers.items()})


class PeerScorer(RowScorer):
    """Puts a peer behind the very same routes, limits and rule."""

    def __init__(self, model: Model, peer: Any) -> None:
        super().__init__(model)
        self.peer = peer

    def read(self, rows: list[tuple[int, Any]]) -> list[PostedRow]:
        return [PostedRow(place, cells) for place, cells in rows]

    def probabilities(self, rows: list[PostedRow]) -> np.ndarray:
        return self.peer(peer_frame([row.cells for row in rows]))


def serve(model: Path, scorer: Callable[[Model], RowScorer], options: dict[str, Any], urls: Any) -> None:
    run_server(scorer(load_model(model)), "127.0.0.1", 0, None, urls.put, **options)


@contextmanager
def serving(model: Path, scorer: Callable[[Model], RowScorer] = RowScorer, **options: Any) -> Iterator[tuple[int, int]]:
    """The port and the process id of a server."""
    context = multiprocessing.get_context("spawn")
    urls = context.Queue()
    process = context.Process(target=serve, args=(model, scorer, options, urls))
    process.start()
    try:
        yield int(urls.get(timeout=60).rpartition(":")[2]), process.pid
    finally:
        process.terminate()
        process.join()


def load(
    port: int,
    bodies: list[bytes],
    seconds: float,
    answered: Callable[[int, int, bytes], None],
    clients: int = CLIENTS,
    repeat: bool = True,
) -> float:
    """Requests per second from clients on open connections. `answered` gets a body's place, status and answer."""
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
    requests = list(enumerate(head % len(body) + body for body in bodies))
    queue, start = cycle(requests) if repeat else iter(requests), time.perf_counter()

    async def client() -> int:
        (reader, writer), sent = await asyncio.open_connection("127.0.0.1", port), 0
        for place, request in takewhile(lambda _: time.perf_counter() - start < seconds, queue):
            writer.write(request)
            headers = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
            answered(place, int(headers[9:12]), answer)
            sent += 1
        writer.close()
        return sent

    async def all_clients() -> int:
        return sum(await asyncio.wait_for(asyncio.gather(*(client() for _ in range(clients))), seconds + 60))

    return asyncio.run(all_clients()) / (time.perf_counter() - start)


def require_success(place: int, status: int, answer: bytes) -> None:
    if status != 200:
        raise RuntimeError(f"Status {status}: {answer!r}")


def body_of(row: Row) -> bytes:
    return json.dumps({"rows": [row]}).encode()


def requests_per_second(model: Path, peer: Any, rows: list[Row], seconds: float) -> float:
    with serving(model, partial(PeerScorer, peer=peer) if peer else RowScorer) as (port, _):
        _, rate = (load(port, [*map(body_of, rows)], length, require_success) for length in (1, seconds))
    return rate


def mixed_load(model: Path, rows: list[Row], expected: np.ndarray, seconds: float) -> tuple[Counter[str], list[float]]:
    """How the requests ended, and the server's memory in MB after each sixth of the time."""
    faults = [
        lambda row: body_of(row)[:-9],
        lambda row: body_of(row | {"amount": "lots"}),
        lambda row: body_of({name: value for name, value in row.items() if name != "amount"}),
        lambda row: body_of(row | {"type": ["TRANSFER"]}),
        lambda row: b'{"rows": ' + b"[" * 5_000,
        lambda row: b"\xff\xfe\x00",
    ]
    bodies = [body_of(row) if n % 10 else faults[n // 10 % len(faults)](row) for n, row in enumerate(rows)]
    outcomes, memory = Counter[str](), []

    def check(place: int, status: int, answer: bytes) -> None:
        if place % 10 == 0:
            outcomes["refused" if status in (400, 422) else "wrong"] += 1
        else:
            got = list(json.loads(answer)["rows"][0]["probabilities"].values()) if status == 200 else [np.nan]
            outcomes["right" if abs(got[-1] - expected[place]) <= 1e-5 else "wrong"] += 1
        outcomes["500"] += status >= 500

    with serving(model) as (port, process):
        for _ in range(6):
            load(port, bodies, seconds / 6, check)
            memory.append(int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024)
    return outcomes, memory


def main(scratch: Path) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, default=60, help="of mixed load; each rate gets a sixth of it")
    parser.add_argument("--model", type=Path, help="default: train one")
    arguments = parser.parse_args()

    payments, model = pl.scan_csv(arguments.folder / "train.csv"), arguments.model or scratch / "paysim.rarefind"
    if not arguments.model:
        labels = payments.select(TARGET).collect().to_series()
        rarefind.Classifier().fit(payments.drop(TARGET), labels).save(model)
    ours, peers = rarefind.load(model), train_peers(payments)

    def spread(rows: pl.LazyFrame) -> list[Row]:
        step = max(1, rows.select(pl.len()).collect().item() // ROWS)
        return rows.gather_every(step).head(ROWS).drop(TARGET).collect().to_dicts()

    # Frauds are timed apart, since a cascade could make them the slowest case.
    rows, frauds = spread(payments), spread(payments.filter(pl.col(TARGET) == 1))
    usual, slowest = (time_single_rows(ours, peers, some) for some in (rows, frauds))
    rival = min(peers, key=usual.get)
    print("| One row, µs | The file's own mix | Frauds only |\n|---|--:|--:|")
    for name in usual:
        print(f"| {name} | {usual[name]:,.0f} | {slowest[name]:,.0f} |", flush=True)

    rates = [requests_per_second(model, peer, rows, arguments.seconds / 6) for peer in (None, peers[rival])]
    print(f"\n| The server around | Requests per second, {CLIENTS} clients |\n|---|--:|")
    print(f"| rarefind | {rates[0]:,.0f} |\n| {rival} | {rates[1]:,.0f} |", flush=True)

    mixed = rows + frauds[: ROWS // 10]
    outcomes, memory = mixed_load(model, mixed, ours.predict_proba(mixed)[:, -1], arguments.seconds)
    print(
        f"\nIn {arguments.seconds:g} s of mixed load, {outcomes['right']:,} valid requests got the offline score and "
        f"{outcomes['refused']:,} malformed ones were refused. {outcomes['wrong']} answers were wrong, and "
        f"{outcomes['500']} were 500s. Memory in MB: {', '.join(f'{size:.0f}' for size in memory)}.\n"
    )
    row_gain = min(times[rival] / times["rarefind, a dict"] for times in (usual, slowest))
    server_gain = rates[0] / rates[1]
    targets = {
        f"One row is {row_gain:.1f}x as fast as {rival}": row_gain >= SPEED_UP,
        f"The server handles {server_gain:.1f}x the requests": server_gain >= SPEED_UP,
        "Right answers and flat memory": not outcomes["wrong"] and max(memory) - memory[0] < MOST_GROWTH_MB,
    }
    for target, met in targets.items():
        print(f"{target}: {'met' if met else 'MISSED'}")
    return int(not all(targets.values()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
