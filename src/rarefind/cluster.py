"""An ordered `map` over a Ray cluster. Ray places the tasks, and runs again those that a lost node held."""

import logging
import os
import pickle
import secrets
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any
from urllib.parse import urlsplit

from rarefind.errors import RarefindError, needs_extra
from rarefind.parallel import mapping_with

LOCAL = "local"
TASKS_PER_CPU = 2  # One runs while the other's result waits its turn.
CONNECT_SECONDS = 5


@contextmanager
def connect(address: str) -> Iterator[None]:
    """`address` is a head node's HOST:PORT, `auto` for the cluster that this machine is in, or `local` to start one."""
    # Under `uv run`, Ray would upload the working folder, data and all.
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
    if address == LOCAL:
        # Whoever reaches Ray can run code in it, and other users of this machine can reach loopback.
        os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    with needs_extra("cluster"):
        import ray

    if address not in (LOCAL, "auto"):
        _check_reachable(address)
    with ExitStack() as stack:
        stack.enter_context(_warnings_on_stderr())
        stack.callback(ray.shutdown)
        try:
            with on_loopback() if address == LOCAL else nullcontext():
                ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise RarefindError(f"Cannot use the Ray cluster {address!r}: {error}") from error
        stack.enter_context(mapping_with(_map))
        yield


@contextmanager
def on_loopback() -> Iterator[None]:
    """Nodes started inside listen on loopback only, and call on no other machine. Ray has no public way to ask that."""
    from ray._private import node, ray_constants

    with (
        # Despite its name, this switch works on Linux too. Ray's processes read the variable, and this one its copy.
        _environment(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0"),
        _replaced(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Even with the dashboard and the statistics off, its process would start and query cloud metadata addresses.
        _replaced(node.Node, "start_api_server", lambda *_, **__: None),
    ):
        yield


def _warnings_on_stderr() -> AbstractContextManager[None]:
    """Ray tells of a lost node on standard output, whatever its settings, and that is where the results go."""
    from ray._private import worker

    show = worker.print_to_stdstream
    return _replaced(worker, "print_to_stdstream", lambda data, **more: show(data | {"is_err": True}, **more))


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    """Fails if a new Ray has no such name, so that a guard never lapses unnoticed."""
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    original = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ |= variables
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ |= original


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    try:
        where = urlsplit(f"//{address}")
        if where.path or not (where.hostname and where.port):
            raise ValueError(address)
        socket.create_connection((where.hostname, where.port), CONNECT_SECONDS).close()
    except ValueError:
        raise RarefindError(
            f"Write --cluster as HOST:PORT of Ray's head node, auto or local, not {address!r}."
        ) from None
    except OSError as error:
        raise RarefindError(f"Cannot reach a Ray cluster at {address}: {error.strerror or error}.") from error


def _map(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Only a window of items is under way, so results never pile up behind a slow reader.

    All travels as bytes: arrays that Ray unpacked would be read-only views of a store that ends with the connection.
    """
    import ray
    from ray import cloudpickle

    task, shared = ray.remote(_run_without_gpu), ray.put(cloudpickle.dumps(function))
    window = TASKS_PER_CPU * max(1, int(ray.cluster_resources().get("CPU", 0)))
    pending: deque[Any] = deque()

    def oldest() -> Any:
        try:
            result = pickle.loads(ray.get(pending.popleft()))
        except ray.exceptions.RayError as error:
            raise RarefindError(f"The cluster could not finish the work. {error}") from error
        if isinstance(result, RarefindError):
            raise result
        return result

    for item in items:
        pending.append(task.remote(shared, pickle.dumps(item)))
        if len(pending) == window:
            yield oldest()
    while pending:
        yield oldest()


def _run_without_gpu(function: bytes, item: bytes) -> bytes:
    """Ray shows a node's GPUs even to a task that asked for none, and JAX would take memory from whoever did ask."""
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}
    return run_task(function, item)


def run_task(function: bytes, item: bytes) -> bytes:
    """A task writes nothing and gives all of its result or none, so it is safe to run twice."""
    try:
        result = pickle.loads(function)(pickle.loads(item))
        return pickle.dumps(list(result) if isinstance(result, Iterator) else result)
    except RarefindError as error:  # Ray would wrap the message in a traceback.
        hint = " Every node needs the data at the same path." * isinstance(error.__cause__, FileNotFoundError)
        return pickle.dumps(RarefindError(f"{error}{hint}"))
