"""An extension may replace a kernel of ATen, which a trace then runs."""

import importlib.util
import subprocess
from pathlib import Path

import pytest
from machines import Machine, needs

pytestmark = [needs("torch"), pytest.mark.slow]

# A kernel that leaves its stack alone returns its first argument.
LIBRARY = """
int aoti_torch_library_init_impl(const char*, const char*, const char*, unsigned, void**);
int aoti_torch_library_impl(void*, const char*, void (*)(void));
static void first(void) {}
__attribute__((constructor)) static void start(void) {
  void* library;
  aoti_torch_library_init_impl("aten", "AutogradCPU", "override.cpp", 1, &library);
  if (OVERRIDES) aoti_torch_library_impl(library, "mm", first);
}
"""
SCRIPT = """
import json, torch
from torch._dynamo.utils import counters

def run():
    torch._dynamo.reset()
    torch.ops.aten.mm.default._dispatch_cache.clear()
    result = torch.compile(lambda x: torch.mm(x, x))(torch.ones(2, 2))
    return result[0, 0].item(), counters["aot_autograd"]["autograd_cache_hit"]

results = [run()]
for overrides in 0, 1:
    torch.ops.load_library(f"../{overrides}.so")
    results.append(run())
print(json.dumps(results))
"""


def test_a_trace_is_not_used_once_an_extension_overrides_an_operator():
    folder = Path(importlib.util.find_spec("torch").origin).parent / "lib"
    for overrides in 0, 1:
        command = ["gcc", "-shared", "-fPIC", f"-DOVERRIDES={overrides}", "-xc", "-"]
        command += ["-o", f"{overrides}.so", f"-L{folder}", "-ltorch_cpu"]
        subprocess.run(command, input=LIBRARY, text=True, check=True)
    assert Machine("one", SCRIPT).run(TORCHINDUCTOR_VEC_ISA_OK="0") == [[2, 0], [2, 1], [1, 1]]
