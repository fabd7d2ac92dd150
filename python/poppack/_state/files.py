"""Saves nested state to a file, and loads it again."""

import functools
import json
from concurrent.futures import Future
from typing import Any, cast

import torch

from .._core.files import Input, Output
from .._core.options import LoadOptions, SaveOptions
from .._core.reopening import lasting
from .._core.safe_open import safe_open
from .._core.saving import poppack_output
from .._core.tensor_files import load_tensors, save_tensors
from .._errors import ErrorCode, make_error
from .._tensors import any_arrays, numpy_arrays
from .._tensors.frameworks import Framework
from .._typing import Unpack
from .background import SAVES, Save
from .decoding import decode, parsing, require_version
from .encoding import encode
from .options import for_later
from .snapshot import snapshot

_SECTION = "poppack.state"
_VERSION = 1


def save_state(state: object, filename: Output, **options: Unpack[SaveOptions]) -> None:
    """Saves nested containers of tensors, arrays and plain values.

    Nothing is pickled. A value that cannot be saved raises an error that says where it is, before
    anything is written.

    The containers are dict, OrderedDict, Counter, list, tuple, set, frozenset, deque, and a
    defaultdict of dict, list, set, int or float, nested up to 100 deep and without cycles. One that
    occurs twice comes back as two. The values are None, bool, int, float, complex, str, bytes,
    bytearray, NumPy scalars, and torch's Size, dtype and device.

    A Parameter stays one, and another subclass comes back as a plain tensor. Views that only
    overlap come back with memory of their own, and NumPy arrays row-major and little-endian.

    It first waits for the saves that `save_state_async` has started, so that none overtakes it.
    """
    SAVES.wait_for_turn()
    _write(*encode(state), filename, options)


def save_state_async(
    state: object, filename: Output, **options: Unpack[SaveOptions]
) -> Future[None]:
    """Saves a copy of the state in the background. The copy is in the CPU's memory.

    The state may be changed as soon as this returns. Saves are written in the order of their calls,
    and finish before the program exits. If two are still pending, this call waits for the first.

    CUDA tensors are copied to pinned memory, after the work on the current stream, and PyTorch
    keeps that memory for the next save. A future's callbacks run on the saving thread.

    This call raises for a bad option or key. A later failure is logged, and the future raises it.
    If nobody has asked the future by the exit, the failure is printed, and the exit status is 1.
    """
    poppack_output(filename, options)  # Refuses a bad file now, rather than on the thread.
    file, options = lasting(filename) or filename, for_later(options)

    def prepare() -> Save:
        tree, arrays = encode(state)
        return functools.partial(_write, tree, snapshot(arrays), file, options)

    return SAVES.submit(prepare)


def _write(tree: Any, arrays: dict[str, Any], file: Output, options: SaveOptions) -> None:
    text = json.dumps({"version": _VERSION, "state": tree}, separators=(",", ":"))
    framework = cast(Framework, any_arrays)
    save_tensors(framework, arrays, file, None, documents={_SECTION: text.encode()}, **options)


def load_state(
    filename: Input,
    device: str | int | torch.device = "cpu",
    **options: Unpack[LoadOptions],
) -> Any:
    """Loads what `save_state` saved. Every tensor goes to `device`.

    It never runs code, or imports anything that the file names. A file of tensors alone, such as
    one from `save_file`, gives a dict of them.
    """
    with safe_open(filename, "pt", device, **options) as file:
        reader = file._reader
        section = reader.find("opaque", _SECTION)
        if section is None:
            tensors = file.get_tensors()
            if not tensors and (others := reader.sections()):
                first = others[0]._native.describe()
                problem = f"the file has no state and no tensors; its first section is {first}"
                raise make_error(ErrorCode.NOT_FOUND, problem)
            return tensors
        subject, text = section._native.describe(), bytes(section.load())
        with parsing(subject):
            tree, tensor_names, array_names = _parse(text, subject)
        tensors = file._get(tensor_names)
        arrays = load_tensors(numpy_arrays, reader, array_names)
    with parsing(subject):
        return decode(tree, tensors, arrays)


def _parse(text: bytes, subject: str) -> tuple[Any, list[str], list[str]]:
    """Returns the tree, and the names of its PyTorch tensors and of its NumPy arrays."""
    tensors: list[Any] = []
    arrays: list[Any] = []

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("type") in ("tensor", "numpy.array", "numpy.scalar"):
            (tensors if node["type"] == "tensor" else arrays).append(node.get("name"))
        return node

    document = json.loads(text, object_hook=note)
    require_version(document, _VERSION, subject)
    for name in tensors + arrays:
        str.encode(name)  # Raises unless it is text that can name a section.
    return document["state"], tensors, arrays
