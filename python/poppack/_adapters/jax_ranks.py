"""Keeps the processes of one JAX program from waiting for a process that hit.

XLA divides the tuning of a GPU program among them, and JAX can have one compile for all. So the
first to look in its cache decides. If it missed, they all compile, as they would with no cache. If
it hit, any that misses compiles alone. Nobody waits for this decision.

It holds for all programs of one name and signature, for the rest of the run. So it does not matter
in which order threads compile those, or whether their constants differ among the processes.
"""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import Any

from .hooks import Uncacheable

_TOGETHER, _ALONE = "together", "alone"
_READ_TIMEOUT_MS = 600_000  # The value is there, so only a lost coordinator takes this long.


class Ranks:
    def __init__(self, coordinator: Any, platform: str, program: str) -> None:
        self._coordinator, self._platform, self._program = coordinator, platform, program

    def must_join(self, has_hit: bool) -> bool:
        from jax.errors import JaxRuntimeError

        key, decision = f"poppack/{self._program}", _ALONE if has_hit else _TOGETHER
        try:
            self._coordinator.key_value_set(key, decision)
        except JaxRuntimeError as error:
            if "ALREADY_EXISTS" not in str(error):
                raise
            decision = self._coordinator.blocking_key_value_get(key, _READ_TIMEOUT_MS)
        return decision == _TOGETHER

    @contextlib.contextmanager
    def compiling_alone(self, options: Any) -> Iterator[None]:
        from jax._src import config

        if self._platform != "tpu":
            options.env_option_overrides += [("xla_gpu_shard_autotuning", False)]
        with config.share_binary_between_hosts(False):
            yield


def that_compile_together(backend: Any, module: Any, processes: set[int]) -> Ranks | None:
    from jax._src import config, distributed
    from jax._src.lib.mlir import ir

    coordinator = distributed.global_state.client
    shares_work = backend.platform == "gpu" or config.share_binary_between_hosts.value
    if len(processes) < 2 or coordinator is None or not shares_work:
        return None
    name = module.operation.attributes["sym_name"]
    signature = ir.SymbolTable(module.operation)["main"].attributes["function_type"]
    program = hashlib.sha256(f"{sorted(processes)} {name} {signature}".encode()).hexdigest()
    return Ranks(coordinator, backend.platform, program)


def refuse_profile_guidance(processes: set[int]) -> None:
    """A process that hits takes no profile, and the others would wait for it."""
    from jax._src import config

    if len(processes) > 1 and config.enable_pgle.value and config.pgle_profiling_runs.value > 0:
        raise Uncacheable("several processes compile a function from one profile (PGLE)")
