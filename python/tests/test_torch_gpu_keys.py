"""What `torch.compile` stores for a GPU, as far as that can be tested without one."""

import shutil

import pytest
from machines import needs

pytestmark = [needs("torch"), pytest.mark.slow]

TUNING = """
import json, os, pathlib, pickle, types, torch, triton
from torch._inductor.runtime.autotune_cache import AutotuneCache
from torch._inductor.runtime.runtime_utils import cache_dir
from torch._inductor.triton_bundler import StaticallyLaunchedAutotuner, TritonBundler

path, pickled = os.path.join(cache_dir(), "ab", "cabc.py"), pathlib.Path(os.environ["PICKLED"])
results = AutotuneCache.create({}, path, "configs")
if not pickled.exists():
    tuner = types.SimpleNamespace(filename=path, save_cache_hook=results.save, compile_results=[])
    pickled.write_bytes(pickle.dumps(tuner))
before = results._read()
tuner = pickle.loads(pickled.read_bytes())
TritonBundler.load_autotuners([StaticallyLaunchedAutotuner("key", "name", tuner)])
tuner.save_cache_hook(triton.Config({"XBLOCK": int(os.environ["BLOCK"])}), 0)
print(json.dumps([before and before["XBLOCK"], tuner.filename == path]))
"""


@needs("triton")
def test_a_gpu_autotuner_gets_the_builders_results_and_leaves_its_folder_alone(
    quick_torch, tmp_path
):
    first, second = quick_torch("first", TUNING), quick_torch("second", TUNING)
    pickled = str(tmp_path / "tuner")
    assert first.run(PICKLED=pickled, BLOCK="64") == [None, True]
    shutil.rmtree(first.folder / "own")
    assert second.run("--path", first.pack(), PICKLED=pickled, BLOCK="128") == [64, True]
    assert not (first.folder / "own").exists()


TRITON_SETTINGS = """
import json, pathlib, torch._inductor.config
from poppack._adapters import torch_settings
from torch._inductor.runtime import autotune_cache, compile_tasks
from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import make_backend

autotune_cache.has_triton = lambda **_: True
torch.utils._triton.triton_backend = lambda: make_backend(GPUTarget("cuda", 90, 32))
keys = []

def is_new():
    keys.append(torch_settings.describe({"cuda"}))
    return keys[-1] not in keys[:-1]

found = {"first": is_new()}
compile_tasks._set_triton_ptxas_path()
found["after a kernel"] = is_new()
knobs.nvidia.ptxas_options = "--fmad=false"
found["options"] = is_new()
for name, content in (("library", "a"), ("other library", "b"), ("moved library", "a")):
    pathlib.Path(name).write_text(content)
    knobs.nvidia.libdevice_path = name
    found[name] = is_new()
print(json.dumps([name for name in found if found[name]]))
"""


@needs("triton")
def test_a_gpu_graphs_key_has_what_triton_compiles_its_kernels_with(quick_torch):
    assert quick_torch("one", TRITON_SETTINGS).run() == [
        "first",
        "options",
        "library",
        "other library",
    ]
