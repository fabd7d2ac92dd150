import pytest
from machines import Machine, needs

pytestmark = [needs("jax"), pytest.mark.slow]

SCRIPT = """
import json, jax, jax.numpy as jnp
from jax._src import compiler

compiles, compile = [], compiler.backend_compile_and_load
compiler.backend_compile_and_load = lambda *a, **k: compiles.append(1) or compile(*a, **k)
result = jax.jit(jax.grad(lambda x: (3 * x * x).sum()))(jnp.ones(4))
print(json.dumps([result.tolist()[0], len(compiles)]))
"""


def test_another_machine_compiles_nothing_and_no_change_gives_a_stale_hit():
    first = Machine("first", SCRIPT)
    value, compiles = first.run(JAX_COMPILATION_CACHE_DIR="own/a")
    assert value == 6 and compiles > 1
    second = Machine("second", SCRIPT)
    flags = "--path", first.pack(), "--read-only"
    assert second.run(*flags, "--require-hits", JAX_COMPILATION_CACHE_DIR="own/b") == [6, 0]
    assert second.run(*flags, XLA_FLAGS="--xla_cpu_enable_fast_math=true") == [6, compiles]
    second.run(*flags, "--require-hits", status=1, JAX_ENABLE_COMPILATION_CACHE="false")
    assert "its cache is turned off" in second.errors
    second.write(main=SCRIPT.replace("3 *", "4 *"))
    assert second.run(*flags) == [8, 1]
    second.pretend_another_cpu()
    assert second.run(*flags) == [8, compiles]


def test_eight_ranks_compile_each_program_once():
    alone = Machine("alone", SCRIPT).run()[1]
    machine = Machine("shared", SCRIPT)
    ranks = [machine.start() for _ in range(8)]
    assert sum(machine.finish(rank)[1] for rank in ranks) == alone


def test_a_program_with_a_callback_runs_and_fails_require_hits():
    machine = Machine("one", SCRIPT + "jax.jit(lambda: jax.debug.callback(lambda: None))()")
    machine.run()
    assert machine.run("--require-hits", status=1) == [6, 0]
    assert "calls back into Python" in machine.errors


def test_a_callback_is_never_that_of_the_process_that_compiled():
    script = """
import json, os, jax, numpy as np

answer = lambda: np.int32(os.environ["ANSWER"])
print(json.dumps(int(jax.jit(lambda: jax.pure_callback(answer, np.int32(0)) + 1)())))
"""
    machine = Machine("one", script)
    assert [machine.run(ANSWER=answer) for answer in ("1", "5")] == [2, 6]
    assert "not caching" not in machine.errors
