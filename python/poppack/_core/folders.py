"""Turns a model's folder into one file, and back."""

import errno
import logging
import os
import pathlib

from .. import _native
from .._errors import ErrorCode, make_error
from .._typing import Unpack
from .files import Base, Input, Output, Path, native_output
from .reader import Reader
from .saving import check_poppack_save
from .signing import Keys
from .writer import SaveOptions, native_options


def import_folder(folder: Path, file: Output, **options: Unpack[SaveOptions]) -> None:
    """Stores a model's folder, laid out as on the Hugging Face Hub, in one file.

    The weights become tensors, and every other file an opaque section that is named by its path.
    Hidden files are left out, and a link that leads outside the folder is refused, unless it is
    from a snapshot in the Hub's cache to a blob. The options are those of `Writer`.
    """
    check_poppack_save(file, options)
    if not os.path.isdir(folder):
        cause = errno.ENOTDIR if os.path.exists(folder) else errno.ENOENT
        raise make_error(ErrorCode.IO, f"{os.fspath(folder)!r}: {os.strerror(cause)}", cause)
    if isinstance(file, str | os.PathLike) and os.path.exists(file):
        path = pathlib.Path(file).absolute()
        if path.suffix != ".pop" and any(above.samefile(folder) for above in path.parents):
            problem = f"the output {os.fspath(file)!r} is one of the folder's own files"
            raise make_error(ErrorCode.INVALID_ARGUMENT, problem)
    _warn(_native.import_folder(folder, native_output(file), native_options(options)))


def export_folder(
    file: Input,
    folder: Path,
    *,
    trusted_keys: Keys | None = None,
    base: Base = None,
    sync: bool = False,
) -> None:
    """Writes the folder that `file` was imported from, byte for byte. It must be new or empty.

    With `sync`, this returns only when the files are on the disk.
    """
    with Reader(file, trusted_keys=trusted_keys, base=base) as reader:
        _warn(_native.export_folder(reader._native, folder, sync))


def _warn(notes: list[str]) -> None:
    for note in notes:
        logging.getLogger("poppack").warning("%s", note)
