"""Saves nested state to a file, and loads it again."""

import functools
import json
from concurrent.futures import Future
from typing import Any, cast

import torch

from .._core.files import Base, Input, Output, poppack_output
from .._core.reopening import lasting
from .._core.safe_open import safe_open
from .._core.signing import Keys
from .._core.tensor_files import load_tensors, save_tensors
from .._core.writer import SaveOptions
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
    """Saves nested dicts, lists and tuples of tensors, NumPy arrays and plain values.

    Nothing is pickled. A value that cannot be saved raises an error that says where it is, before
    anything is written. The options are those of `save_file`.

    It first waits for the saves that `save_state_async` has started, so that none overtakes it.
    """
    SAVES.wait_for_turn()
    _write(*encode(state), filename, options)


def save_state_async(
    state: object, filename: Output, **options: Unpack[SaveOptions]
) -> Future[None]:
    """Copies the state to the CPU's memory, and saves that copy as `save_state` would, on a thread.

    The state may be changed as soon as this returns. Saves are written in the order of their calls,
    and finish before the program exits. If two are still pending, this call waits for the first.

    This call raises for a bad option or key. A later failure is logged, and the future raises it.
    If nobody has asked the future by the exit, the failure is printed, and the exit status is 1.
    """
    poppack_output(filename)  # Refuses what is not a file now, rather than on the thread.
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
    *,
    backend: str = "pread",
    trusted_keys: Keys | None = None,
    base: Base = None,
) -> Any:
    """Loads what `save_state` saved, with every tensor on `device`, and checks every byte.

    It never runs code, or imports anything that the file names. The arguments are those of
    `load_file`. A file of tensors alone, such as one from `save_file`, gives a dict of them.
    """
    with safe_open(
        filename, "pt", device, backend=backend, trusted_keys=trusted_keys, base=base
    ) as file:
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
        arrays = load_tensors(
            numpy_arrays, reader, lambda found: reader._native.load(found, False), array_names
        )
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
