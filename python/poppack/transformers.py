"""Loads a model, a tokenizer or a processor of `transformers` from one file.

transformers is given a folder with the small files, and an empty file in place of each large one.
Its calls of `safe_open` for those are answered from the Poppack file.
"""

import contextlib
import functools
import json
import os
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

import safetensors

from . import _native
from ._core.confinement import confined_to
from ._core.files import Input
from ._core.options import LoadOptions, only
from ._core.reader import Reader
from ._core.safe_open import safe_open
from ._core.section import Section
from ._errors import ErrorCode, make_error
from ._typing import Self

__all__ = ["from_pretrained"]

_WEIGHTS = (".safetensors", ".bin", ".pt", ".h5", ".msgpack", ".ot", ".onnx", ".onnx_data", ".gguf")
_LARGEST_SMALL_FILE = 16 << 20


def from_pretrained(cls: Any, file: Input, *arguments: Any, **options: Any) -> Any:
    """Calls `cls.from_pretrained` on the folder that `file` holds.

    `cls` is a class such as AutoModelForCausalLM or AutoTokenizer, and `file` is what
    `import_folder` made. The `LoadOptions` are Poppack's, and all others go to transformers. With
    trusted keys, a model that needs another folder or repository, as an adapter does, is refused,
    and a path in a tokenizer's settings is ignored and logged.
    """
    ours = only(options, LoadOptions)
    options = {name: value for name, value in options.items() if name not in ours}
    _check_arguments(file, options)
    is_model = hasattr(cls, "from_config") or hasattr(cls, "state_dict")
    framework = "pt" if is_model else "numpy"
    with safe_open(file, framework, **ours) as tensors:
        # The private folder stays, while the one in it may be removed and made again.
        private = Path(tempfile.mkdtemp(prefix="poppack-"))
        folder = private / "model"

        def load() -> Any:
            with confined_to(folder, cls) if tensors.signed_by else contextlib.nullcontext():
                return cls.from_pretrained(str(folder), *arguments, **options)

        try:
            shards = _write_small_files(tensors._reader, folder)
            if is_model:
                _answer_safe_open()
                _SHARDS.update({path: _Shard(tensors, header) for path, header in shards.items()})
            loaded = _load(load, tensors._reader, folder, bool(options.get("gguf_file")))
        except BaseException:
            shutil.rmtree(private, ignore_errors=True)
            raise
        finally:
            for path in [path for path in list(_SHARDS) if folder in path.parents]:
                del _SHARDS[path]
    # A tokenizer reads its files again when it is saved, and an offloaded layer when it runs.
    owner = loaded[0] if isinstance(loaded, tuple) else getattr(loaded, "tokenizer", loaded)
    weakref.finalize(owner, _remove, private, os.getpid())
    return loaded


def _check_arguments(file: Input, options: dict[str, Any]) -> None:
    for name in options:
        # transformers ignores many unknown options, so no signature would be checked.
        if name.lower().replace("-", "_").startswith(("trusted_key", "public_key")):
            raise TypeError(f"from_pretrained() has no option {name!r}; use 'trusted_keys'")
    if isinstance(file, str | os.PathLike) and os.path.isdir(file):
        advice = "import it first, with poppack.import_folder or `poppack import`"
        raise make_error(ErrorCode.IO, f"{os.fspath(file)!r} is a folder; {advice}")


def _load(load: Callable[[], Any], reader: Reader, folder: Path, is_gguf: bool) -> Any:
    def write_whole_folder() -> None:
        shutil.rmtree(folder)
        _native.export_folder(reader._native, folder, {"program": reader._program})

    if not is_gguf:
        try:
            loaded = load()
            model = loaded[0] if isinstance(loaded, tuple) else loaded
            if "disk" in (getattr(model, "hf_device_map", None) or {}).values():
                write_whole_folder()
            return loaded
        except (EOFError, pickle.UnpicklingError, safetensors.SafetensorError):
            pass  # It read an empty file in another way.
    write_whole_folder()
    return load()


def _remove(folder: Path, creator: int) -> None:
    if os.getpid() == creator:
        shutil.rmtree(folder, ignore_errors=True)


def _write_small_files(reader: Reader, folder: Path) -> dict[Path, Section]:
    """Returns the header of each safetensors file whose weights are the Poppack file's tensors."""

    def create(name: str) -> Path:
        if PurePath(name).is_absolute() or ".." in PurePath(name).parts:
            raise make_error(ErrorCode.CORRUPT, f"{name!r} is not a file within a folder")
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        return path

    sections = reader.select("opaque") if isinstance(reader._native, _native.Reader) else []
    files = {create(one.name): one for one in sections if one.format == "file"}
    if not files:
        problem = "the file has no configuration; import the model's whole folder"
        raise make_error(ErrorCode.NOT_FOUND, problem)
    small = {
        path: one
        for path, one in files.items()
        if one.size <= _LARGEST_SMALL_FILE or path.suffix not in _WEIGHTS
    }
    for path, content in zip(small, reader.load(small.values()), strict=True):
        path.write_bytes(content)
    return {
        create(one.attributes["file_name"]): one
        for one in sections
        if one.format == "safetensors.remainder" and "file_name" in one.attributes
    }


class _Shard:
    """Stands for the result of safetensors' `safe_open`."""

    def __init__(self, tensors: safe_open, header: Section) -> None:
        self._entries = json.loads(bytes(header.load()[8:]))
        self._metadata = self._entries.pop("__metadata__", None)
        self.get_slice, self.get_tensor = tensors.get_slice, tensors.get_tensor

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def keys(self) -> list[str]:
        return sorted(self._entries)

    def metadata(self) -> Any:
        return self._metadata


# By the path of its empty file, while a model is being loaded.
_SHARDS: dict[Path, _Shard] = {}


@functools.cache
def _answer_safe_open() -> None:
    """If transformers stops using this name, it finds an empty file, and gets the whole folder."""
    from transformers import modeling_utils

    original = getattr(modeling_utils, "safe_open", safetensors.safe_open)

    def open_shard(filename: Any, *arguments: Any, **options: Any) -> Any:
        return _SHARDS.get(Path(filename)) or original(filename, *arguments, **options)

    modeling_utils.safe_open = open_shard
