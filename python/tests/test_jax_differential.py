import importlib.util
import subprocess
import textwrap
from pathlib import Path

import differential
import pytest
from differential import Case
from machines import needs

pytestmark = [needs("jax"), pytest.mark.slow]

IMPORTS = """
import ctypes, os, struct, jax, jax.numpy as jnp, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

X = np.arange(4, dtype=np.float32)
SPLIT = NamedSharding(Mesh(np.array(jax.devices()), ["x"]), PartitionSpec("x"))
"""


def case(name, text, values=(3, 5, 7), files=None, **options):
    """`text` defines `result`, or else a function `f` of one array."""
    usual = "result = lambda: jax.jit(f)(X).tolist()\n"
    files = {f"{name}.py": IMPORTS + usual + textwrap.dedent(text), **(files or {})}
    return {name: Case(files, list(values), **options)}


CASES = {
    **case("literal", "f = lambda x: x * $value"),
    **case(
        "of_module",
        "import sizes\nf = lambda x: x + sizes.N",
        files={"sizes.py": "N = $value"},
    ),
    **case(
        "from_variable",
        "f = lambda x: x - int(os.environ['SIZE'])",
        variables={"SIZE": "$value"},
    ),
    **case(
        "large_constant",
        """
        table = np.ones(100_000, np.float32)
        table[50_000] = $value
        f = lambda x: (x[1] * table).sum()
        """,
    ),
    **case(
        "derivative",
        """
        g = jax.custom_vjp(lambda x: x.sum())
        g.defvjp(lambda x: (x.sum(), x), lambda x, cotangent: (x * $value * cotangent,))
        f = jax.grad(g)
        """,
    ),
    **case(
        "setting",
        """
        def result():
            with jax.threefry_partitionable($value):
                return jax.jit(lambda: jax.random.bits(jax.random.key(0), 2))().tolist()
        """,
        values=[False, True],
    ),
    **case(
        "compiler_option",
        """
        f = jax.jit(jnp.maximum, compiler_options={"xla_cpu_enable_fast_min_max": $value})
        nan = np.float32("nan")
        result = lambda: [str(f(nan, X[1])), str(f(X[1], nan))]
        """,
        values=[False, True],
    ),
    **case(
        "placement",
        """
        def result():
            mesh = Mesh(np.array(jax.devices()[::$value]), ["x"])
            spread = jax.jit(lambda x: x + 1, out_shardings=NamedSharding(mesh, SPLIT.spec))(X)
            return {str(one.device): one.data.tolist() for one in spread.addressable_shards}
        """,
        values=[1, -1],
    ),
    **case(
        "patched",
        """
        from unittest import mock
        from jax._src import compiler
        real = compiler.backend_compile_and_load
        def compile(backend, module, devices, options, *rest):
            options.env_option_overrides += [("xla_cpu_enable_fast_min_max", $value)]
            return real(backend, module, devices, options, *rest)
        def result():
            f, nan = jax.jit(jnp.minimum), np.float32("nan")
            with mock.patch.object(compiler, "backend_compile_and_load", compile):
                return [str(f(nan, X[1])), str(f(X[1], nan))]
        """,
        values=[False, True],
        cacheable=False,
    ),
    **case("linear_algebra", "f = lambda x: jnp.linalg.cholesky(jnp.diag(x + $value))"),
    **case(
        "callback",
        "f = lambda x: x + jax.pure_callback(lambda: np.float32($value), np.float32(0))",
        cacheable=False,
    ),
    **case(
        "partitioning",
        """
        from jax.experimental.custom_partitioning import custom_partitioning
        jax.config.update("jax_remove_custom_partitioning_ptr_from_cache_key", True)
        f = custom_partitioning(lambda x: x)
        f.def_partition(
            lambda mesh, arguments, result: (mesh, lambda x: x * $value, SPLIT, (SPLIT,)),
            sharding_rule="i -> i",
        )
        result = lambda: jax.jit(f, in_shardings=SPLIT)(X).tolist()
        """,
        cacheable=False,
    ),
    **case(
        "inspection",
        """
        def result():
            seen = []
            note = lambda sharding: seen.append($value)
            f = lambda x: jax.debug.inspect_array_sharding(x, callback=note) or x
            jax.jit(f, in_shardings=SPLIT)(X)
            return seen
        """,
        cacheable=False,
    ),
    **case(
        "ffi_target",
        """
        def result():
            jax.ffi.register_ffi_target("fill", jax.ffi.pycapsule(library.Fill))
            call = jax.ffi.ffi_call("fill", jax.ShapeDtypeStruct([4], np.float32))
            return jax.jit(call)(X).tolist()

        library = ctypes.CDLL(os.environ["LIBRARY"])
        ctypes.c_float.in_dll(library, "factor").value = $value
        """,
    ),
    **case(
        "ffi_partitionable",
        """
        def result():
            jax.ffi.register_ffi_target("count", jax.ffi.pycapsule(library.Count))
            if $value:
                jax.ffi.register_ffi_target_as_batch_partitionable("count")
            return jax.jit(count, in_shardings=SPLIT, out_shardings=SPLIT)(np.outer(X, X)).tolist()

        def count(x):
            from jax.experimental.xla_metadata import set_xla_metadata
            with set_xla_metadata(num_batch_dims="1"):
                return jax.ffi.ffi_call("count", jax.ShapeDtypeStruct(x.shape, x.dtype))(x)

        library = ctypes.CDLL(os.environ["LIBRARY"])
        """,
        values=[False, True],
    ),
}

PASS = case(
    "own_pass",
    """
    from jax.extend import xla
    def result():
        change = lambda proto: proto.replace(struct.pack("f", 1234.5), struct.pack("f", $value))
        xla.register_hlo_module_transformation(change, name="own", platforms="cpu")
        changed = jax.jit(lambda x: x * 1234.5)(X).tolist()
        xla.clear_hlo_module_transformation("own", platforms="cpu")
        return changed
    """,
    cacheable=False,
)

LIBRARY = """
#include <algorithm>
#include "xla/ffi/api/ffi.h"
namespace ffi = xla::ffi;
using Floats = ffi::Buffer<ffi::F32>;

float factor;

ffi::Error fill(Floats, ffi::Result<Floats> out) {
  std::fill_n(out->typed_data(), out->element_count(), factor);
  return ffi::Error::Success();
}
ffi::Error count(Floats, ffi::Result<Floats> out) {
  std::fill_n(out->typed_data(), out->element_count(), out->element_count());
  return ffi::Error::Success();
}
XLA_FFI_DEFINE_HANDLER_SYMBOL(Fill, fill, ffi::Ffi::Bind().Arg<Floats>().Ret<Floats>());
XLA_FFI_DEFINE_HANDLER_SYMBOL(Count, count, ffi::Ffi::Bind().Arg<Floats>().Ret<Floats>());
"""


def test_results_equal_those_without_the_cache(tmp_path):
    jaxlib = Path(importlib.util.find_spec("jaxlib").origin).parent
    library = tmp_path / "library.so"
    command = ["g++", "-std=c++17", "-shared", "-fPIC", f"-I{jaxlib}/include", "-xc++", "-"]
    subprocess.run([*command, "-o", library], input=LIBRARY, text=True, check=True)
    has_passes = (jaxlib.parent / "jax/extend/xla.py").exists()
    differential.check(
        "jax", CASES | (PASS if has_passes else {}), JAX_NUM_CPU_DEVICES="2", LIBRARY=str(library)
    )
