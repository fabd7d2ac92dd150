"""Real processes of `jax.distributed`, of which only some have a program in their cache."""

import shutil
import socket

from machines import Machine, needs

pytestmark = needs("jax")

SCRIPT = """
import json, os, types, jax, numpy as np
from functools import partial
from jax._src import cache_key, compiler, config, distributed
from jax._src.lib import _jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from poppack._adapters import jax_inputs, jax_ranks

_jax.make_gloo_tcp_collectives = partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
rank, address = int(os.environ["RANK"]), os.environ["ADDRESS"]
jax.distributed.initialize(
    address, 2, rank, coordinator_bind_address=address, cluster_detection_method="deactivate"
)
coordinator = distributed.global_state.client
split = NamedSharding(Mesh(np.array(jax.devices()), ["x"]), PartitionSpec("x"))
x = jax.make_array_from_callback((2,), split, lambda _: np.float32([rank + 1]))

# As with GPUs, all ranks have one key, and a compile needs them all unless that is turned off.
cache_key._hash_accelerator_config = lambda *_: None
find, gpu = jax_ranks.that_compile_together, types.SimpleNamespace(platform="gpu")
jax_ranks.that_compile_together = lambda backend, *rest: find(gpu, *rest)

def compile(backend, module, devices, options, *rest):
    is_alone = ("xla_gpu_shard_autotuning", False) in options.env_option_overrides
    notes[name] = "alone" if is_alone else "together"
    if not is_alone and not config.share_binary_between_hosts.value:
        coordinator.wait_at_barrier(name, 60_000)
    return real_compile(backend, module, devices, options, *rest)

def read(*arguments):
    if rank != int(first):
        coordinator.blocking_key_value_get(f"{name}/{first}", 60_000)
    found = real_read(*arguments)
    coordinator.key_value_set(f"{name}/{rank}", "has looked")
    return found

real_compile, compiler.backend_compile_and_load = compiler.backend_compile_and_load, compile
jax_inputs.JAX.excuse(compile)
real_read, compiler._cache_read = compiler._cache_read, read

notes = {}
for factor, name in enumerate(os.environ["PROGRAMS"].split(), 2):
    shared, first = name.split("-")
    with config.share_binary_between_hosts(shared == "binary"):
        with config.enable_pgle(shared == "profile"):
            scale = lambda x: factor * x
            scale.__name__ = f"{shared}_{first}"
            result = jax.jit(scale)(x)
    assert result.addressable_data(0).item() == factor * (rank + 1)
print(json.dumps(notes))
"""

# Each is named for what its ranks share, and for the rank that looks in its cache first.
CACHEABLE = ["tuning-0", "tuning-1", "binary-0", "binary-1"]
PROGRAMS = [*CACHEABLE, "profile-0"]


def compiles(machines, programs, *flags, status=0):
    """Returns how each rank compiled each program, or None if it did not."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    variables = {
        "ADDRESS": address,
        "PROGRAMS": " ".join(programs),
        "JAX_SHARE_BINARY_BETWEEN_HOSTS_TIMEOUT_MS": "60000",
    }
    ranks = {one: one.start(*flags, RANK=str(n), **variables) for n, one in enumerate(machines)}
    try:
        notes = [machine.finish(rank, status) for machine, rank in ranks.items()]
    finally:
        for rank in ranks.values():
            rank.kill()
    return {name: [one.get(name) for one in notes] for name in programs}


def test_no_rank_waits_for_one_that_hit():
    machines = first, second = Machine("first", SCRIPT), Machine("second", SCRIPT)
    without_a_cache = {
        "tuning-0": ["together", "together"],
        "tuning-1": ["together", "together"],
        "binary-0": ["together", None],
        "binary-1": ["together", None],
        "profile-0": ["together", "together"],
    }
    assert compiles(machines, PROGRAMS) == without_a_cache

    shutil.rmtree(second.cache)
    assert compiles(machines, PROGRAMS, "--require-hits", status=1) == without_a_cache | {
        "tuning-0": [None, "alone"],
        "binary-0": [None, "alone"],
    }
    assert "another rank missed" in first.errors and "PGLE" in first.errors

    flags = "--path", first.pack(), "--require-hits"
    assert compiles(machines, CACHEABLE, *flags) == {name: [None, None] for name in CACHEABLE}


def test_ranks_agree_in_any_order_of_programs_that_differ_only_in_constants():
    script = """
import types, jax, numpy as np
from jax._src import distributed
from poppack._adapters import jax_ranks

class Coordinator(dict):
    def key_value_set(self, key, value):
        if key in self:
            raise jax.errors.JaxRuntimeError("ALREADY_EXISTS")
        self[key] = value

    def blocking_key_value_get(self, key, timeout):
        return self[key]

def must_join(constant, has_hit):
    module = jax.jit(lambda x: x * constant).lower(np.ones(32)).compiler_ir()
    gpu = types.SimpleNamespace(platform="gpu")
    return jax_ranks.that_compile_together(gpu, module, {0, 1}).must_join(has_hit)

jax.devices()
for first_hit in False, True:
    distributed.global_state.client = Coordinator()
    assert must_join(np.arange(32), first_hit) != first_hit
    assert must_join(np.arange(32) + 1, not first_hit) != first_hit
    assert must_join(7, not first_hit) != first_hit
distributed.global_state.client = None
print("true")
"""
    assert Machine("one", script).run(frameworks=None)
