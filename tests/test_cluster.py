import io
import json
import os
import socket
import subprocess
import sys
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import polars as pl
import pytest

import rarefind.cluster
from rarefind import RarefindError
from rarefind.cluster import TASKS_PER_CPU, connect, on_loopback
from rarefind.io.open import open_table
from rarefind.io.write import write_table
from rarefind.parallel import mapper
from rarefind.scoring.predict import predictions
from rarefind.scoring.queue import Queue

ray = pytest.importorskip("ray", reason="needs Ray, from the cluster extra")
psutil = pytest.importorskip("psutil", reason="needs the psutil that Ray brings")

NODE = {"num_cpus": 1, "object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1"}
SMALL = ["--target", "label", "--use=amount", "--use=balance", "--use=kind", "--effort=quick", "--set=epochs=2"]
SMALL += ["--set=sampling.rows=2000"]


@pytest.fixture(scope="module")
def cluster():
    from ray.cluster_utils import Cluster

    # A dead node is noticed in about five seconds, which still spares one that is only short of CPU.
    patience = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000, "health_check_failure_threshold": 5}
    with on_loopback():
        nodes = Cluster(enable_token_auth=False)
        try:
            nodes.add_node(**NODE, include_dashboard=False, _system_config=patience)
            nodes.add_node(**NODE)
            yield nodes
        finally:
            nodes.shutdown()


@pytest.fixture(scope="module")
def files(tmp_path_factory, payments, payments_model):
    """Parts of two formats, one of them empty, with things to note that only a full read finds."""
    folder = tmp_path_factory.mktemp("cluster")
    (parts := folder / "parts").mkdir()
    for number, rows in enumerate(payments.iter_slices(1500)):
        if number == 5:
            rows.write_parquet(parts / "part-5.parquet")
            continue
        rows = rows.with_columns(rows["amount"].cast(pl.String).scatter(7, "lots"))
        first, second, rest = rows.write_csv().split("\n", 2)
        (parts / f"part-{number}.csv").write_text("\n".join([first, second, *[first] * (number == 3), rest]))
    payments[:0].write_csv(parts / "part-10.csv")
    payments_model.save(folder / "model.rarefind")
    return SimpleNamespace(parts=parts, model=folder / "model.rarefind")


@pytest.fixture
def both(cli, cluster, files, tmp_path, monkeypatch):
    """Runs a command here and on the cluster, and gives each run's JSON and the bytes of its output file."""
    (tmp_path / "parts").symlink_to(files.parts)  # A relative path means nothing to the workers.

    def run(*arguments, out):
        results = []
        for more in ([], ["--cluster", cluster.address]):
            done = cli(*arguments, out, "--json", *more)
            assert done.status == 0 and "cannot be spread" not in done.err, done.err
            results.append((json.loads(done.out), (tmp_path / out).read_bytes()))
            (tmp_path / out).unlink()
            assert bool(passes) == bool(more)
        return results

    passes, spread = [], rarefind.cluster._map
    monkeypatch.setattr(rarefind.cluster, "_map", lambda work, items: passes.append(work) or spread(work, items))
    return run


def test_training_gives_the_same_model_file(both):
    here, there = both("train", "parts", *SMALL, "--test", "parts", "--out", out="model.rarefind")
    assert here == there
    notes = " ".join(there[0]["notes"])
    assert "part-3.csv" in notes and "sampled rows" in notes


@pytest.mark.parametrize("more", [["--carry", "amount"], ["--top", 40, "--explain"]])
def test_predictions_are_the_same_rows_in_the_same_order(both, files, more):
    here, there = both("predict", files.model, "parts", *more, "--out", out="scores.csv")
    assert here == there
    assert there[0]["unreadable"] == {"amount": 7} and "part-3.csv" in " ".join(there[0]["notes"])


@pytest.mark.parametrize("command", ["evaluate", "drift"])
def test_summaries_are_the_same(both, files, command):
    (here, _), (there, _) = both(command, files.model, "parts", "--out", out="page.html")
    assert here == there
    assert there["rows"] == 12_000 and "part-3.csv" in " ".join(there["notes"])


def test_comparisons_differ_only_in_their_times(both):
    def untimed(value):
        if isinstance(value, dict):
            return {key: untimed(item) for key, item in value.items() if not key.endswith("seconds")}
        return list(map(untimed, value)) if isinstance(value, list) else value

    runs = both("compare", "parts", *SMALL, "--vary", "loss.gamma=0,2", "--seeds", 1, "--report", out="page.html")
    assert untimed(runs[0][0]) == untimed(runs[1][0])


def test_history_gives_the_same_scores(both, cli, tmp_path):
    log = rarefind.simulated_log(8_000, days=60)
    for number, rows in enumerate(log.iter_slices(2_000)):
        rows.write_parquet(tmp_path / f"log{number}.parquet")
    roles = ["--target=label", "--entity=card", "--entity=shop", "--label-delay=2d", "--effort=quick"]
    assert cli("train", "log[01].parquet", *roles, "--out=log.rarefind").status == 0
    (_, here), (_, there) = both(
        "predict", "log.rarefind", "log[23].parquet", "--history=log[01].parquet", "--out", out="p.csv"
    )
    assert here == there and rarefind.load("log.rarefind").model_.scorer.history


def test_the_top_rows_of_all_parts_are_ranked_by_their_place_in_the_whole(files, payments_model):
    model, table = payments_model.model_, open_table(files.parts)
    # The file's own rows are counted, and the fourth part repeats its header as its second.
    row = pl.int_range(1, pl.len() + 1)
    every = pl.concat(predictions(model, table)).with_columns(row=row + (row > 4_501)).sort("p_fraud", descending=True)
    [top] = predictions(model, table, queue=Queue(30))
    assert top["row"].to_list() == every["row"][:30].to_list()


def test_a_workers_error_is_the_same_clean_message(cli, cluster, files, payments, tmp_path):
    payments[:50].write_csv(tmp_path / "a.csv")
    payments[:50].drop("amount").write_csv(tmp_path / "b.csv")
    command = ["predict", files.model, "*.csv", "--out", "scores.parquet"]
    here, there = cli(*command), cli(*command, "--cluster", cluster.address)
    assert here == there and there.status == 1 and there.err.startswith("Error: b.csv has no column 'amount'")
    assert not (tmp_path / "scores.parquet").exists()


def test_one_file_and_a_pipe_are_read_here_with_a_note(cli, cluster, files, monkeypatch):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in ("part-0.csv", "part-1.csv"):
            archive.write(files.parts / name, name)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed.getvalue())))
    for data, reason, rows in ((files.parts / "part-0.csv", "one file", 1500), ("-", "a pipe", 3000)):
        done = cli("predict", files.model, data, "--out", "scores.csv", "--json", "--cluster", cluster.address)
        assert json.loads(done.out)["rows"] == rows and "cannot be spread" in done.err and reason in done.err


def test_bad_addresses_and_a_missing_extra_are_explained(cli, files, monkeypatch):
    def error(address):
        done = cli("drift", files.model, files.parts, "--cluster", address)
        assert done.status == 1 and not done.out
        return done.err

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"Cannot reach a Ray cluster at {address}" in error(address)
        assert all("HOST:PORT" in error(wrong) for wrong in ("", "127.0.0.1", "127.0.0.1:x", f"ray://{address}"))
        monkeypatch.setitem(sys.modules, "ray", None)
        assert "'cluster' extra" in error(address)


def test_only_a_window_is_under_way_and_a_missing_file_is_explained(cluster, payments, payments_model, tmp_path):
    for name in "ab":
        payments[:50].write_csv(tmp_path / f"{name}.csv")
    table, items = open_table(tmp_path), iter(range(20))
    (tmp_path / "b.csv").unlink()
    with connect(cluster.address):
        results = mapper.get()(str, items)
        assert next(results) == "0" and next(items) == 2 * TASKS_PER_CPU
        with pytest.raises(RarefindError, match="b.csv.*Every node needs the data at the same path"):
            list(predictions(payments_model.model_, table))


def test_a_task_sees_no_gpu(cluster):
    with connect(cluster.address):
        assert list(mapper.get()(os.getenv, ["CUDA_VISIBLE_DEVICES", "JAX_PLATFORMS"])) == ["", "cpu"]


def test_a_node_that_ends_mid_job_costs_no_row_and_repeats_none(cluster, files, payments_model, tmp_path, capfd):
    [doomed] = cluster.worker_nodes
    doomed_id, log = doomed.node_id, tmp_path / "started"

    class Stalling:
        """Scores a part, but on the doomed node never hands it over."""

        def __init__(self, function):
            self.function = function

        def __call__(self, piece):
            stalls = ray.get_runtime_context().get_node_id() == doomed_id
            results = list(self.function(piece))
            with log.open("a") as file:
                file.write(f"{piece.parts[0].name}\n")
            if stalls:
                log.with_name("stalled").touch()
                time.sleep(600)
            # The head holds on to its own first task, so that Ray must give the next to the other node.
            wait_for(log.with_name("stalled").exists)
            return results

    def wait_for(condition):
        deadline = time.monotonic() + 120
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.05)

    def end_the_node():
        wait_for(log.with_name("stalled").exists)
        cluster.remove_node(doomed, allow_graceful=False)

    model = payments_model.model_
    write_table(predictions(model, open_table(files.parts)), tmp_path / "here.csv")
    with connect(cluster.address), ThreadPoolExecutor(1) as pool:
        ending = pool.submit(end_the_node)
        spread = mapper.get()
        mapper.set(lambda work, parts: spread(Stalling(work), parts))
        scores = predictions(model, open_table(files.parts))
        assert write_table(scores, tmp_path / "there.csv") == 12_000
        ending.result()
    cluster.add_node(**NODE)
    assert max(Counter(log.read_text().splitlines()).values()) > 1, "no part was run again"
    assert not capfd.readouterr().out
    assert (tmp_path / "there.csv").read_bytes() == (tmp_path / "here.csv").read_bytes()


def test_a_local_cluster_listens_on_loopback_only_and_ends_with_the_command(cli, files, tmp_path):
    command = ["predict", files.model, files.parts, "--out", "scores.csv", "--json"]
    here, scores = cli(*command), (tmp_path / "scores.csv").read_bytes()
    plain = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    arguments = [sys.executable, "-m", "rarefind", *map(str, command), "--cluster", "local"]
    hosts, commands = set(), {}
    with psutil.Popen(arguments, stdout=subprocess.PIPE, text=True, env=plain) as driver:
        while driver.poll() is None:
            with suppress(psutil.Error):
                for process in [driver, *driver.children(recursive=True)]:
                    commands[process] = " ".join(process.cmdline()) or commands.get(process, "")
                    hosts |= {link.laddr.ip for link in process.net_connections() if link.status == "LISTEN"}
            time.sleep(0.2)
        assert driver.stdout.read() == here.out
    assert (tmp_path / "scores.csv").read_bytes() == scores
    assert hosts and hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not any("dashboard.py" in line for line in commands.values())
    servers = [process for process, line in commands.items() if "gcs_server" in line or "raylet/raylet" in line]
    assert servers and not psutil.wait_procs(servers, timeout=30)[1]
