"""Real values inside a function that is being differentiated.

Even with compiling off, JAX hands such a function tracers, which `float`, NumPy and format strings refuse. Here the
function holds ordinary arrays, and each operation on them is passed on to the tracers that they stand for.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import set_current_trace, take_current_trace


class _Tape(jax.core.Trace):
    def __init__(self, parent: Any) -> None:
        super().__init__()
        self._parent = parent
        # By the array's id. Holding the array too keeps its id from being used again.
        self._pairs: dict[int, tuple[jax.Array, jax.core.Tracer]] = {}

    def real(self, value: Any) -> Any:
        if not isinstance(value, jax.core.Tracer):
            return value
        # A copy, because two tracers with different gradients can share one array.
        with set_current_trace(self._parent):
            array = jnp.copy(value.to_concrete_value())
        self._pairs[id(array)] = array, value
        return array

    def traced(self, value: Any) -> Any:
        return self._pairs.get(id(value), (None, value))[1]

    def _pass_on(self, operation: Callable[[list[Any]], Any], operands: Any) -> Any:
        return jax.tree.map(self.real, operation([self.traced(operand) for operand in operands]))

    def stage_value(self, value: Any) -> Any:
        return value if id(value) in self._pairs else self._parent.stage_value(value)

    def process_primitive(self, primitive: Any, operands: Any, params: Any) -> Any:
        return self._pass_on(lambda traced: self._parent.process_primitive(primitive, traced, params), operands)

    def process_custom_jvp_call(self, primitive: Any, function: Any, rule: Any, operands: Any, **params: Any) -> Any:
        operation = partial(self._parent.process_custom_jvp_call, primitive, function, rule, **params)
        return self._pass_on(operation, operands)

    def process_custom_vjp_call(
        self, primitive: Any, function: Any, forward: Any, backward: Any, operands: Any, **params: Any
    ) -> Any:
        operation = partial(self._parent.process_custom_vjp_call, primitive, function, forward, backward, **params)
        return self._pass_on(operation, operands)


def with_real_values(function: Callable[..., Any]) -> Callable[..., Any]:
    """For use under `jax.grad`, but not under `jax.jit`, where there are no values."""

    def run(*arguments: Any) -> Any:
        with jax.disable_jit(), take_current_trace() as parent:
            tape = _Tape(parent)
            real = jax.tree.map(tape.real, arguments)
            with set_current_trace(tape):
                result = function(*real)
        return jax.tree.map(tape.traced, result)

    return run
