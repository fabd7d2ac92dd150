"""ONNX Runtime's start-up time and private memory, from a Poppack file and from loose files."""

import os
import shutil
import statistics
import sys
from pathlib import Path

import compare
import poppack
from framework_benchmarks import in_turns, run_script
from results import Results

_SCRIPT = Path(__file__).with_name("onnx_start.py")
_TURNS = 15


class _Starts:
    """Each call starts a new process, and gives its seconds and the hash of its result."""

    def __init__(self, path: Path) -> None:
        self._command: list[str | Path] = [sys.executable, _SCRIPT, path]
        self.with_imports: list[float] = []
        self.mebibytes: list[float] = []
        run_script(self._command)  # This fills the page cache, and that of Python's bytecode.

    def __call__(self) -> tuple[float, str]:
        seconds, rest = run_script(self._command)
        with_imports, kibibytes, digest = rest.split(",")
        self.with_imports.append(float(with_imports))
        self.mebibytes.append(int(kibibytes) / 1024)
        return seconds, digest


def _beside(name: str, file: Path, loose: Path) -> Results:
    os.sync()
    ours, other = _Starts(file), _Starts(loose)
    times = in_turns(ours, other, _TURNS)
    memory = statistics.median(ours.mebibytes) / statistics.median(other.mebibytes)
    return {
        f"python/onnx/{name}": times,
        f"python/onnx/{name}/imports": compare.counters(ours.with_imports, other.with_imports),
        f"python/onnx/{name}/memory": {"value": memory},
    }


def measure(folder: Path) -> Results:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub
    import onnx

    from poppack.onnxruntime import add_variant

    single, external = folder / "single.onnx", folder / "external.onnx"
    shutil.copy(
        huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), single
    )
    onnx.save(onnx.load(single), external, save_as_external_data=True, location="external.data")
    results: Results = {}
    for loose in single, external:
        poppack.import_file(loose, ours := loose.with_suffix(".pop"))
        results |= _beside(loose.stem, ours, loose)
    add_variant(ours)
    return results | _beside("variant", ours, external)
