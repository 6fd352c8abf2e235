"""Training and scoring leave the caller's process as they found it."""

import os
import subprocess
import sys
from threading import Event, Thread

import jax
import numpy as np
import pytest
from made_up import logistic_rows
from threadpoolctl import threadpool_info

from rarefind import Classifier
from rarefind.engine.runtime import compile_cache, find_device
from rarefind.parallel import one_blas_thread
from rarefind.toolkit import Dense, fit

FRAME, Y, _ = logistic_rows(300, rate=0.3, strength=3)


def python(code, **variables):
    return subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)


def test_64_bit_mode_changes_no_score():
    def scores():
        return Classifier(epochs=2, folds=2).fit(FRAME, Y).predict_proba(FRAME)

    expected = scores()
    jax.config.update("jax_enable_x64", True)
    try:
        np.testing.assert_array_equal(scores(), expected)
        assert fit([Dense(3, 2)], FRAME, Y, epochs=1, validation=(FRAME, Y)).model[0].matrix.dtype == np.float32
    finally:
        jax.config.update("jax_enable_x64", False)


def test_fit_gives_back_the_settings_of_jax():
    before, during = dict(jax.config.values), []
    fit([Dense(3, 2)], FRAME, Y, epochs=1, callback=lambda *_: during.append(dict(jax.config.values)))
    assert during[0] != before == jax.config.values


@pytest.mark.filterwarnings("error")
def test_a_damaged_compile_cache_is_repaired(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    @compile_cache()
    def compile_afresh():
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        assert jax.jit(lambda x: x + 1)(1) == 2

    compile_afresh()
    [entry] = (tmp_path / "rarefind").glob("*lambda*")
    entry.write_bytes(b"damaged")
    compile_afresh()
    assert len(entry.read_bytes()) > 100


def test_threads_that_overlap_give_back_the_blas_threads():
    entered, may_leave = Event(), Event()

    def outlasting():
        with one_blas_thread():
            entered.set()
            may_leave.wait()

    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    before = threads()
    with one_blas_thread():
        (other := Thread(target=outlasting)).start()
        entered.wait()
    while_in_use = threads()
    may_leave.set()
    other.join()
    assert 1 in while_in_use and threads() == before


def test_the_optimizers_state_is_built_on_the_device_asked_for():
    code = """
import jax, numpy as np
from rarefind.engine import loop
from rarefind.toolkit import Dense, fit

init_state, built = loop.init_state, []
loop.find_device = lambda name: jax.devices()[1]
loop.init_state = lambda *arguments: built.append(init_state(*arguments)) or built[-1]
fit([Dense(1, 2)], np.ones((4, 1)), [0, 1, 0, 1], epochs=1)
print({array.device.id for array in jax.tree.leaves(built)})
"""
    assert python(code, JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu").stdout == "{1}\n"


def test_jax_starts_without_reserving_the_gpus_memory(monkeypatch):
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    monkeypatch.setattr(jax, "devices", lambda _: [os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE")])
    assert find_device("auto") == "false" and "XLA_PYTHON_CLIENT_PREALLOCATE" not in os.environ


@pytest.mark.parametrize("use", ["import rarefind.export.graph", "encoder.Encoder('folder', '').embed(['a'])"])
def test_onnx_runtime_is_told_to_send_no_telemetry_before_it_starts(use):
    pytest.importorskip("ndonnx")
    code = f"""
import os, sys
from rarefind.features import encoder

def stop_at_the_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)

os.environ.pop("ORT_DISABLE_TELEMETRY", None)
sys.addaudithook(stop_at_the_import)
{use}
"""
    assert python(code).stdout == "1\n"
