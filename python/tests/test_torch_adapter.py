import importlib.util
import shutil
from pathlib import Path

import pytest
from machines import Machine, needs

pytestmark = [needs("torch"), pytest.mark.slow]

SCRIPT = """
import json, torch
from torch._dynamo.utils import counters

@torch.compile
def loss(x):
    return (3 * x * x).sum()

x = torch.ones(64, requires_grad=True)
loss(x).backward()
print(json.dumps([x.grad[0].item(), counters["inductor"]["fxgraph_cache_miss"]]))
"""


def watched(name, script=SCRIPT):
    machine = Machine(name, script)
    machine.watch("CXX", shutil.which("g++"))
    # PyTorch keeps its precompiled headers there.
    machine.variables["TMPDIR"] = str(machine.folder)
    return machine


def test_another_machine_compiles_nothing_and_no_change_gives_a_stale_hit():
    first, second = watched("first"), watched("second")
    assert first.run() == [6, 2] and first.take_compiles()
    # PyTorch is installed at another path there.
    (second.folder / "torch").symlink_to(Path(importlib.util.find_spec("torch").origin).parent)
    flags = "--path", first.pack()
    assert second.run(*flags, "--require-hits") == [6, 0] and second.take_compiles() == []

    for kernel in (second.folder / "own").rglob("*.so"):
        kernel.write_bytes(b"torn")
    assert second.run(*flags, "--require-hits") == [6, 0] and second.take_compiles() == []

    flags = *flags, "--read-only"
    first.write(main=SCRIPT.replace("3 *", "4 *"))
    assert first.run(*flags) == [8, 2]
    first.write(main=SCRIPT)
    first.take_compiles()
    assert first.run(*flags, TORCHINDUCTOR_CPP_ENABLE_FLOATING_POINT_CONTRACT_FLAG="fast") == [6, 2]
    assert len(first.take_compiles()) >= 2
    first.pretend_another_cpu()
    assert first.run(*flags) == [6, 2] and len(first.take_compiles()) >= 2


def test_eight_ranks_compile_each_graph_and_kernel_once():
    machine = watched("one")
    own = machine.folder / "own"
    ranks = [machine.start(TORCHINDUCTOR_CACHE_DIR=str(own / str(rank))) for rank in range(8)]
    assert sum(machine.finish(rank)[1] for rank in ranks) == 2
    assert len([run for run in machine.take_compiles() if ".main.cpp" in run]) == 2


def test_each_range_of_sizes_keeps_its_own_variant_and_a_bypass_is_seen():
    script = """
import json, os, torch
from torch._dynamo.utils import counters

# Inductor sums in another way above 4096 elements.
work = torch.compile(lambda x: x.sum(), dynamic=True)
results = []
for size in (100, 100_000):
    torch._dynamo.reset()
    results.append(work(torch.ones(size)).item())
print(json.dumps([results, counters["inductor"]["fxgraph_cache_miss"]]))
"""
    machine = watched("one", script)
    assert machine.run() == [[100, 100_000], 2]
    assert machine.run("--require-hits") == [[100, 100_000], 0]
    machine.run("--require-hits", status=1, TORCHINDUCTOR_FX_GRAPH_CACHE="0")
    assert "a graph that it does not cache" in machine.errors


def test_entries_hold_no_source_and_no_variables():
    script = SCRIPT.replace(".sum()", ".sum()  # PRIVATE comment")
    script = script.replace("loss(x):", 'loss(x):\n    "PRIVATE docstring"')
    machine = watched("one", script + 'print(counters["aot_autograd"]["autograd_cache_hit"])')
    # With a trace, PyTorch also writes a script that sets the variables again.
    variables = {"TORCH_TRACE": "trace", "TORCH_COMPILE_CACHE_KEY_TAG": "PRIVATE"}
    assert machine.run(**variables) == 0
    stored = machine.pack().read_bytes()
    assert b"tangents_1" in stored and b"PRIVATE" not in stored
    assert machine.run("--require-hits", **variables) == 1
