import importlib.metadata
import importlib.util
import os
from pathlib import Path

import pytest
from machines import Machine, needs
from python_support import shell

import poppack

pytestmark = [needs("jax"), pytest.mark.slow]

SCRIPT = """
import json, jax, jax.numpy as jnp
from jax._src import compiler
from poppack._adapters.jax_inputs import JAX

compiles, compile = [], compiler.backend_compile_and_load
compiler.backend_compile_and_load = lambda *a, **k: compiles.append(1) or compile(*a, **k)
JAX.excuse(compiler.backend_compile_and_load)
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


def test_a_callback_is_this_processes_own_and_is_reported_unless_jax_can_load_it():
    script = """
import json, os, jax, numpy as np

answer = lambda: np.int32(os.environ["ANSWER"])
print(json.dumps(int(jax.jit(lambda: jax.pure_callback(answer, np.int32(0)) + 1)())))
"""
    machine = Machine("one", script)
    assert machine.run(ANSWER="1") == 2 and "not caching" not in machine.errors
    can_load = int(importlib.metadata.version("jax").split(".")[1]) >= 11
    assert machine.run("--require-hits", status=0 if can_load else 1, ANSWER="5") == 6
    assert ("calls back into Python" in machine.errors) != can_load


def test_an_entry_that_xla_refuses_is_compiled_again_and_reported():
    script = """
jax.clear_caches()
jax._src.compilation_cache.decompress_executable = lambda stored: b"not an executable"
compiles.clear()
print(json.dumps([jax.jit(jax.grad(lambda x: (3 * x * x).sum()))(jnp.ones(4)).tolist()[0]]))
assert compiles
"""
    machine = Machine("one", SCRIPT + script)
    assert machine.run("--require-hits", status=1) == [6]
    assert "cannot load the code" in machine.errors


def test_files_that_flags_name_count_by_their_bytes():
    machine = Machine("one", SCRIPT)
    flags, profile = machine.folder / "flags", machine.folder / "a profile"
    flags.write_text(f"--xla_gpu_pgle_profile_file_or_directory_path='{profile}'")
    machine.variables["XLA_FLAGS"] = str(flags)
    profile.write_text("first")
    _, compiles = machine.run()
    assert machine.run("--require-hits") == [6, 0]
    profile.write_text("second")
    assert machine.run() == [6, compiles]
    profile.unlink()
    profile.mkdir()
    assert machine.run("--require-hits", status=1) == [6, compiles]
    assert "names a folder" in machine.errors


def test_jaxs_own_limits_and_profiles_cause_no_misses():
    machine = Machine("one", SCRIPT)
    machine.variables["JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES"] = str(1 << 30)
    machine.variables["JAX_COMPILATION_CACHE_EXPECT_PGLE"] = "true"
    machine.run()
    assert machine.run("--require-hits") == [6, 0]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
@pytest.mark.parametrize("builder", ["one core", "all cores"])
def test_code_from_one_number_of_threads_hits_and_is_right_with_another(builder):
    script = """
import json, os
if os.environ["CORES"] == "one core":
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import jax, numpy as np

x = (np.arange(1 << 20) % 7).astype(np.float32).reshape(1024, 1024)
f = lambda x: [x * x + 1, (x * x).sum(0), x.sum(1), x @ x.T, x.cumsum(1), x.T.argmax(1)]
print(json.dumps([np.array_equal(*pair) for pair in zip(f(x), jax.jit(f)(x))]))
"""
    machine = Machine("one", script)
    assert machine.run(CORES=builder) == [True] * 6
    other = "all cores" if builder == "one core" else "one core"
    assert machine.run("--require-hits", CORES=other) == [True] * 6


LATE = """
import json, jax, numpy as np, poppack
import earlier

poppack.cache_frameworks("jax")
print(json.dumps(float(jax.jit(lambda x: x * 1234.5)(np.float32(1)))))
"""


@pytest.mark.parametrize("imports", ["import jax.extend", "from jax.extend import xla"])
def test_a_pass_from_before_the_cache_was_turned_on_gives_no_stale_hit(imports):
    if not (Path(importlib.util.find_spec("jax").origin).parent / "extend/xla.py").exists():
        pytest.skip("this JAX has no passes")
    machine = Machine("one", LATE, earlier="import jax.extend")
    assert machine.run(frameworks=None) == 1234.5
    assert poppack.Cache(machine.cache).stats().entries == 1
    machine.write(
        earlier=f"""
        import struct
        {imports}
        change = lambda proto: proto.replace(struct.pack("f", 1234.5), struct.pack("f", 7))
        {"xla" if "xla" in imports else "jax.extend.xla"}.register_hlo_module_transformation(
            change, name="own", platforms="cpu"
        )
        """
    )
    assert machine.run(frameworks=None) == 7
    assert poppack.Cache(machine.cache).stats().uncacheable == 1


@pytest.mark.parametrize("place", ["function", "cell"])
def test_a_pass_is_found_though_no_module_holds_what_registered_it(place):
    if not (Path(importlib.util.find_spec("jax").origin).parent / "extend/xla.py").exists():
        pytest.skip("this JAX has no passes")
    earlier = """
def add():
    from jax.extend import xla
    xla.register_hlo_module_transformation(lambda proto: None, name="own", platforms="cpu")
add()
"""
    machine = Machine("one", LATE, earlier=earlier, cell=earlier)
    if place == "cell":  # As IPython runs one.
        machine.write(
            earlier="""
            import linecache, pathlib
            text = pathlib.Path("cell.py").read_text()
            linecache.cache["<cell>"] = len(text), None, text.splitlines(True), "<cell>"
            exec(compile(text, "<cell>", "exec"), {})
            """
        )
    machine.run(frameworks=None)
    stats = poppack.Cache(machine.cache).stats()
    assert (stats.entries, stats.uncacheable) == (0, 1)


@pytest.mark.parametrize("frameworks", ["jax", None])
def test_a_variable_that_changes_after_the_backend_has_started_is_reported(frameworks):
    script = """
import json, os, jax, numpy as np, poppack

os.environ["DNNL_MAX_CPU_ISA"] = "AVX2"
jax.devices()
poppack.cache_frameworks("jax")
counts = []
changes = "LIBTPU_INIT_ARGS=--only_for_a_tpu", "DNNL_MAX_CPU_ISA=AVX", "DNNL_MAX_CPU_ISA=AVX2"
for name, value in (change.split("=") for change in changes):
    os.environ[name] = value
    jax.jit(lambda x: x + len(counts))(np.float32(1))
    counts.append(poppack.Cache().stats().entries)
print(json.dumps(counts))
"""
    machine = Machine("one", script)
    # Without the hook, it is not known whether the first was set before the start or after it.
    assert machine.run(frameworks=frameworks) == [int(bool(frameworks))] * 3
    assert "another value of DNNL_MAX_CPU_ISA" in shell('popcache why --dir "$1"', machine.cache)


def test_a_target_from_before_the_cache_was_turned_on_is_reported():
    script = """
import json, jax, numpy as np, poppack
from jax.ffi import ffi_call
from jaxlib import lapack

handler = next(one for name, one, _ in lapack.registrations()["cpu"] if "spotrf_ffi" in name)
jax.ffi.register_ffi_target("early", handler)
poppack.cache_frameworks("jax")
jax.ffi.register_ffi_target("late", handler)
counts, x = [], np.ones((1, 1), np.float32)
for name in "early", "late":
    call = lambda x: ffi_call(name, (x, np.int32(0)))(x, uplo=np.uint8(ord("L")))
    jax.jit(call).lower(x).compile()
    counts.append(poppack.Cache().stats().entries)
print(json.dumps(counts))
"""
    machine = Machine("one", script)
    assert machine.run(frameworks=None) == [0, 1]
    assert poppack.Cache(machine.cache).stats().uncacheable == 1


def test_a_pallas_kernel_counts_by_its_code_and_not_its_place():
    script = """
import json, sys, unittest.mock, jax, numpy as np
sys.modules["absl"] = unittest.mock.Mock()  # Mosaic GPU only logs with it.
from inspect import signature
from jax._src import compiler
from jax.experimental import pallas
from jax.experimental.pallas import mosaic_gpu, triton

if gpu_info := sys.modules.get("jax._src.pallas.triton.gpu_info"):
    gpu_info.get_device_kind = lambda: "NVIDIA H100"

def key(platform, make, path, factor):
    scope = {}
    text = "\\n" * len(path) + f"def kernel(x, out): out[...] = x[...] * {factor}"
    exec(compile(text, path, "exec"), scope)
    x = jax.ShapeDtypeStruct((128, 128), np.float32)
    call = jax.jit(make(scope["kernel"], x))
    module = call.trace(x).lower(lowering_platforms=(platform,)).compiler_ir()
    before, devices = str(module), np.array(jax.devices())
    found = compiler._get_cache_key(
        compiler.get_compile_options(1, 1), devices[0].client, module, devices
    )
    assert str(module) == before
    return found

def with_mosaic_gpu(kernel, x):
    name = "out_type" if "out_type" in signature(mosaic_gpu.kernel).parameters else "out_shape"
    return mosaic_gpu.kernel(kernel, **{name: x})

with_triton = lambda *given: pallas.pallas_call(*given, compiler_params=triton.CompilerParams())
kinds = ("tpu", pallas.pallas_call), ("cuda", with_triton), ("cuda", with_mosaic_gpu)
edits = ("/a.py", 2), ("/another/b.py", 2), ("/a.py", 3)
print(json.dumps([[key(*kind, *edit) for edit in edits] for kind in kinds]))
"""
    machine = Machine("one", script)
    compared = [(first == moved, first == edited) for first, moved, edited in machine.run()]
    assert compared == [(True, False)] * 3 and "not caching" not in machine.errors
