"""Converts safetensors, GGUF, ONNX and NumPy files, and models' folders, to Poppack and back."""

import errno
import logging
import os
import pathlib
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from .. import _native
from .._errors import ErrorCode, make_error
from .._typing import Unpack
from .._values import Device
from .files import Input, Output, Path, listed_bases, native_input, other_format_of
from .options import (
    MMAP,
    CopyOptions,
    LoadOptions,
    SaveOptions,
    for_saving,
    only,
    refuse,
    require_known,
)
from .reader import Reader
from .saving import any_output, check_poppack_save


def import_file(
    source: Input, file: Output, *, name: str | None = None, **options: Unpack[SaveOptions]
) -> None:
    """Imports a safetensors, GGUF, ONNX, npy or npz file, or a folder.

    The format is recognised by its content. The path of a sharded model's index, or of a part of a
    split GGUF model, gives the whole model. An ONNX model comes with its external data. `name` is
    for the array of an npy file, which by default is named after the file.
    """
    output = check_poppack_save(file, options)
    _refuse_to_replace(file, [source])
    opened = native_input(source, bool(options.get("encrypt_to")))
    _warn(_native.import_file(opened, output, {**for_saving(options), "name": name}))


def import_folder(folder: Path, file: Output, **options: Unpack[SaveOptions]) -> None:
    """Stores a Hugging Face model's folder in one file.

    The weights become tensors, and every other file an opaque section that is named by its path.
    Hidden files are left out, and a link that leads outside the folder is refused, unless it is
    from a snapshot in the Hub's cache to a blob.
    """
    if not os.path.isdir(folder):
        cause = errno.ENOTDIR if os.path.exists(folder) else errno.ENOENT
        raise make_error(ErrorCode.IO, f"{os.fspath(folder)!r}: {os.strerror(cause)}", cause)
    import_file(folder, file, **options)


def export_file(
    file: Input,
    output: Output,
    *,
    format: Literal["safetensors", "gguf", "onnx", "npy", "npz"] | None = None,
    tensors: Iterable[str] | None = None,
    device: Device | None = None,
    **options: Unpack[CopyOptions],
) -> None:
    """Exports tensors as safetensors, GGUF, npy or npz, or an imported ONNX model.

    By default it writes all `tensors`, in the `format` that the name of `output` ends in. An
    imported safetensors, GGUF or npy file is exported to its own format byte for byte. So is an
    ONNX model, but one with external data needs `export_folder`.
    """
    _check_export(options)
    if (chosen := format or other_format_of(output)) is None:
        problem = "give a format, or end the name in .safetensors, .gguf, .onnx, .npy or .npz"
        raise make_error(ErrorCode.INVALID_ARGUMENT, problem)
    names = [tensors] if isinstance(tensors, str) else None if tensors is None else list(tensors)
    if names == []:
        raise make_error(ErrorCode.INVALID_ARGUMENT, "tensors is empty, so nothing is exported")
    _refuse_to_replace(output, [file, *listed_bases(options.get("base"))])
    destination = any_output(output, options)
    with Reader(file, **only(options, LoadOptions)) as reader:
        asked = {**options, "tensors": names, "device": device}
        _warn(_native.export_file(reader._native, destination, chosen, asked))


def export_folder(file: Input, folder: Path, **options: Unpack[CopyOptions]) -> None:
    """Writes an imported folder or ONNX model, byte for byte. `folder` must be new or empty."""
    _check_export(options)
    with Reader(file, **only(options, LoadOptions)) as reader:
        _warn(_native.export_folder(reader._native, folder, dict(options)))


def _check_export(options: Mapping[str, Any]) -> None:
    require_known(options, CopyOptions)
    unfit = "compress", "level", "private_key", "encrypt_to", "decrypt", MMAP
    refuse(options, "an export is always plain, and cannot take", *unfit)


def _refuse_to_replace(output: Output, inputs: list[Any]) -> None:
    """A conversion may leave things out, and they would then be gone for good."""
    if not isinstance(output, str | os.PathLike) or not os.path.exists(output):
        return
    path = pathlib.Path(output).absolute()
    # An import leaves out the Poppack files in a folder.
    places = [path] if path.suffix == ".pop" else [path, *path.parents]
    for one in inputs:
        is_there = isinstance(one, str | os.PathLike) and os.path.exists(one)
        if is_there and any(place.samefile(one) for place in places):
            what = "one of the folder's own files" if os.path.isdir(one) else "the input itself"
            raise make_error(
                ErrorCode.INVALID_ARGUMENT, f"the output {os.fspath(output)!r} is {what}"
            )


def _warn(notes: list[str]) -> None:
    for note in notes:
        logging.getLogger("poppack").warning("%s", note)
