"""Triton compiles for a GPU without one."""

import importlib.util
import shutil
from pathlib import Path

import pytest
from machines import Machine, needs

pytestmark = [needs("triton"), pytest.mark.slow]

SCRIPT = """
import hashlib, json, os, triton, triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.runtime.build import compile_module_from_src

@triton.jit
def shift(values):
    places = values + tl.arange(0, 32)
    tl.store(places, tl.load(places) + 7)

source = triton.compiler.ASTSource(shift, {"values": "*i32"})
target = GPUTarget("cuda", int(os.environ.get("ARCH", 80)), 32)
kernel = triton.compile(source, target, {"num_warps": int(os.environ.get("WARPS", 4))})
launcher = compile_module_from_src(
    '''#include <Python.h>
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "launcher", "it loads"};
    PyMODINIT_FUNC PyInit_launcher(void) { return PyModule_Create(&module); }''',
    "launcher",
    include_dirs=[os.path.dirname(triton.__file__) + "/backends/nvidia/include"],
)
digest = hashlib.sha256(kernel.asm["cubin"]).hexdigest()
print(json.dumps([digest, sorted(kernel.asm), launcher.__doc__]))
"""


def watched(name):
    machine = Machine(name, SCRIPT)
    package = Path(importlib.util.find_spec("triton").origin).parent
    machine.watch("TRITON_PTXAS_PATH", package / "backends/nvidia/bin/ptxas")
    machine.watch("CC", shutil.which("gcc"))
    # Triton is installed at another path on each.
    (machine.folder / "triton").symlink_to(package)
    return machine


def test_another_machine_compiles_nothing_and_no_change_gives_a_stale_hit():
    first, second = watched("first"), watched("second")
    result = first.run()
    assert len(first.take_compiles()) == 2 and "ptx" in result[1]
    flags = "--path", first.pack(), "--read-only"
    assert second.run(*flags, "--require-hits") == result and second.take_compiles() == []
    for change in {"ARCH": "86"}, {"WARPS": "2"}:
        assert second.run(*flags, **change) != result and len(second.take_compiles()) == 1
    second.run(*flags, "--require-hits", status=1, TRITON_ALWAYS_COMPILE="1")
    second.write(main=SCRIPT.replace("+ 7", "+ 8"))
    assert second.run(*flags) != result


def test_eight_ranks_compile_once_and_a_torn_file_of_tritons_is_not_used():
    machine = watched("one")
    results = [machine.finish(rank) for rank in [machine.start() for _ in range(8)]]
    assert results == results[:1] * 8 and len(machine.take_compiles()) == 2
    next((machine.folder / "own").rglob("*.cubin")).write_bytes(b"torn")
    assert machine.run("--require-hits") == results[0]


def test_entries_hold_no_source_and_no_variables():
    script = SCRIPT.partition("launcher =")[0].replace("+ 7)", "+ 7)  # PRIVATE comment")
    script = script.replace("(values):", '(values):\n    "PRIVATE docstring"')
    script += "print(json.dumps(kernel.metadata._asdict(), default=vars))"
    first, variables = Machine("first", script), {"DISABLE_LLVM_OPT": "PRIVATE"}
    metadata = first.run(**variables)
    assert metadata["DISABLE_LLVM_OPT"] == "PRIVATE"
    pack = first.pack()
    assert b"tt.store" in pack.read_bytes() and b"PRIVATE" not in pack.read_bytes()
    assert Machine("second", script).run("--path", pack, "--require-hits", **variables) == metadata
