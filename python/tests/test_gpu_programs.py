"""Code for a real GPU that one process compiles, and another runs."""

import importlib.util
import shutil
import subprocess
from pathlib import Path

import pytest
from machines import Machine, needs

pytestmark = [pytest.mark.gpu, pytest.mark.slow]


def with_gpu(name, script):
    machine = Machine(name, script)
    machine.variables |= {"JAX_PLATFORMS": "cuda", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return machine


def with_watched_triton(name, script):
    machine = with_gpu(name, script)
    package = Path(importlib.util.find_spec("triton").origin).parent
    machine.watch("WATCHED", package / "backends/nvidia/bin/ptxas")
    # Nothing is cached for a ptxas that is a script, so a program starts that one.
    ptxas = machine.variables["TRITON_PTXAS_PATH"] = str(machine.folder / "ptxas")
    source = 'int main(int count, char** words) { return execv(getenv("WATCHED"), words); }'
    command = ["gcc", "-include", "stdlib.h", "-include", "unistd.h", "-xc", "-", "-o", ptxas]
    subprocess.run(command, input=source, text=True, check=True)
    machine.watch("CC", shutil.which("gcc"))
    return machine


TRITON = """
import json, torch, triton, triton.language as tl

@triton.autotune([triton.Config({"BLOCK": n}) for n in (32, 64)], key=[], cache_results=True)
@triton.jit
def shift(source, result, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(result + places, tl.load(source + places) + 7)

source = torch.arange(128, device="cuda")
result = torch.zeros_like(source)
shift[lambda chosen: (128 // chosen["BLOCK"],)](source, result)
print(json.dumps([(result - source).unique().tolist(), hasattr(shift, "bench_time")]))
"""


@needs("torch", "triton")
def test_triton_neither_compiles_nor_tunes_on_another_machine():
    first, second = (with_watched_triton(name, TRITON) for name in ("first", "second"))
    assert first.run() == [[7], True] and first.take_compiles()
    flags = "--path", first.pack(), "--read-only"
    assert second.run(*flags, "--require-hits") == [[7], False] and second.take_compiles() == []
    second.write(main=TRITON.replace("+ 7", "+ 8"))
    assert second.run(*flags) == [[8], True]


TORCH_COMPILE = """
import json, torch
from torch._dynamo.utils import counters

@torch.compile
def loss(x):
    return (3 * (x @ x).relu()).sum()

x = torch.ones(256, 256, device="cuda", requires_grad=True)
loss(x).backward()
print(json.dumps([x.grad.unique().tolist(), counters["inductor"]["fxgraph_cache_miss"]]))
"""


@needs("torch", "triton")
@pytest.mark.parametrize("workers", ["1", "4"])
def test_torch_compile_compiles_nothing_on_another_machine(workers):
    first, second = (with_watched_triton(name, TORCH_COMPILE) for name in ("first", "second"))
    for machine in first, second:
        machine.variables["TORCHINDUCTOR_COMPILE_THREADS"] = workers
    assert first.run() == [[3 * 512], 2] and first.take_compiles()
    flags = "--path", first.pack(), "--read-only"
    assert second.run(*flags, "--require-hits") == [[3 * 512], 0] and second.take_compiles() == []
    second.write(main=TORCH_COMPILE.replace("3 *", "4 *"))
    assert second.run(*flags) == [[4 * 512], 2]


JAX_JIT = """
import poppack
poppack.cache_frameworks("jax")
import json, jax, jax.numpy as jnp
from jax._src import compiler
from poppack._adapters.jax_inputs import JAX

compiles, compile = [], compiler.backend_compile_and_load
compiler.backend_compile_and_load = lambda *a, **k: compiles.append(1) or compile(*a, **k)
JAX.excuse(compiler.backend_compile_and_load)
result = jax.jit(jax.grad(lambda x: (3 * jax.nn.relu(x @ x)).sum()))(jnp.ones((256, 256)))
print(json.dumps([result.tolist()[0][0], result.device.platform, len(compiles)]))
"""


@needs("jax", "jax_plugins")
def test_jax_compiles_nothing_on_another_machine_and_keeps_the_cpus_code_apart():
    first, second = with_gpu("first", JAX_JIT), with_gpu("second", JAX_JIT)
    value, platform, compiles = first.run(frameworks=None)
    assert (value, platform) == (3 * 512, "gpu") and compiles > 1
    flags = "--path", first.pack(), "--read-only"
    assert second.run(*flags, "--require-hits") == [value, "gpu", 0]
    assert second.run(*flags, JAX_PLATFORMS="cpu") == [value, "cpu", compiles]


AOT_INPUT = """
import json, torch, poppack.torch
x = torch.linspace(0, 1, 192, device="cuda").reshape(1, 3, 8, 8)
"""
AOT_SAVE = """
nn = torch.nn
net = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Linear(6, 5), nn.Softmax(-1)).cuda().eval()
poppack.torch.save_compiled(torch.export.export(net, (x,)), "../net.pop")
print(json.dumps(net(x).flatten().tolist()))
"""
AOT_LOAD = """
try:
    print(json.dumps(poppack.torch.load_compiled("../net.pop")(x).flatten().tolist()))
except poppack.Error as error:
    print(json.dumps(f"{error.code.name}: {error}"))
"""


@needs("torch", "triton")
def test_aot_inductor_runs_without_a_compiler_and_is_refused_without_a_gpu():
    builder = with_gpu("builder", AOT_INPUT + AOT_SAVE)
    expected = builder.run(frameworks=None)
    shutil.rmtree(builder.folder)
    user = with_gpu("user", AOT_INPUT + AOT_LOAD)
    found = user.run(frameworks=None, PATH="/absent", CXX="/absent/g++")
    assert found == pytest.approx(expected, abs=1e-3)
    user.write(main=AOT_INPUT.replace("cuda", "cpu") + AOT_LOAD)
    refusal = user.run(frameworks=None, CUDA_VISIBLE_DEVICES="")
    assert refusal.startswith("MISMATCH") and "no GPU" in refusal


JAX_SAVE = """
import json, jax, jax.numpy as jnp, poppack.flax, poppack.jax

weights, x = {"w": jnp.arange(6, dtype=jnp.bfloat16).reshape(2, 3)}, jnp.ones(2, jnp.bfloat16)
compiled = jax.jit(lambda weights, x: x @ weights["w"] + 1).lower(weights, x).compile()
poppack.jax.save_compiled(compiled, "../net.pop", weights)
w = poppack.flax.load(poppack.flax.save(weights))["w"]
print(json.dumps([w.tolist(), w.device.platform]))
"""
JAX_LOAD = """
import json, ml_dtypes, numpy as np, poppack.jax
from jax._src import compiler

compiler.backend_compile_and_load = None
try:
    y = poppack.jax.load_compiled("../net.pop")(np.ones(2, ml_dtypes.bfloat16))
    print(json.dumps([y.tolist(), y.device.platform]))
except poppack.Error as error:
    print(json.dumps(error.code.name))
"""


@needs("jax", "jax_plugins")
def test_a_jax_function_runs_without_compiling_and_is_refused_without_a_gpu():
    assert with_gpu("builder", JAX_SAVE).run(frameworks=None) == [[[0, 1, 2], [3, 4, 5]], "gpu"]
    user = with_gpu("user", JAX_LOAD)
    assert user.run(frameworks=None) == [[4, 6, 8], "gpu"]
    assert user.run(frameworks=None, JAX_PLATFORMS="cpu") == "MISMATCH"
