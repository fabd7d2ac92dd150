"""Starts ONNX Runtime, and prints the seconds to a first result, two more figures and a hash.

usage: onnx_start.py MODEL.onnx | FILE.pop

The first time leaves out all imports, and the second has them all. Then come the private KiB that
the process has gained since it imported ONNX Runtime, which include Poppack's own.
"""

import hashlib
import importlib
import sys
import time
from pathlib import Path


def _sizes() -> dict[str, int]:
    lines = [line.split() for line in Path("/proc/self/status").read_text().splitlines()]
    return {words[0].rstrip(":"): int(words[1]) for words in lines if words[-1] == "kB"}


def main(path: str) -> None:
    launch = time.perf_counter()
    import numpy as np
    import onnxruntime

    tokens = np.arange(16)[None]
    inputs = {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}
    before = _sizes()
    module = (
        importlib.import_module("poppack.onnxruntime") if path.endswith(".pop") else onnxruntime
    )
    start = time.perf_counter()
    session = module.InferenceSession(path)
    (result,) = session.run(None, inputs)
    end, after = time.perf_counter(), _sizes()
    private = sum(after[kind] - before[kind] for kind in ("RssAnon", "RssShmem"))
    print(end - start, f"{end - launch},{private},{hashlib.sha256(result.tobytes()).hexdigest()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
