"""Checks a file without loading it: quickly, or in full."""

from collections.abc import Callable
from typing import Any, TypeVar

from .. import _native
from .._typing import Unpack
from .._values import Device
from .files import FileSource, Input, native_input
from .options import DIRECT, MMAP, LoadOptions, for_loading, refuse, require_known

_Result = TypeVar("_Result")


def check_file_for_valid_executable(
    file: Input, *, device: Device | None = None, **options: Unpack[LoadOptions]
) -> int | None:
    """Returns the program's hash, or None if you must compile again.

    The file must be complete and no delta, and have an executable and exactly one program hash,
    unless you name the `program`. With a `device`, the executable must suit it. No payload
    is read, so damage in one is not noticed.
    """
    refuse(options, "the quick check cannot take", "base", "allow_torn_tail", MMAP, DIRECT)
    if options.get("program") is None and device is None:
        refuse(options, "without a program, the quick check cannot take", "on_conflict")
    return _check(lambda source, items: _native.check_file(source, items, device), file, options)


def verify(file: Input, **options: Unpack[LoadOptions]) -> str | None:
    """Checks every byte. Returns the id of the trusted key that signed the file, if any."""
    refuse(options, "verify reads the whole file, and cannot take", "program", "on_conflict", MMAP)
    return _check(_native.verify, file, options) or None


def _check(
    check: Callable[[Any, dict[str, Any]], _Result], file: Input, options: LoadOptions
) -> _Result:
    require_known(options, LoadOptions)
    source = native_input(file)
    result = check(source, for_loading(options, source))
    if isinstance(source, FileSource):
        source.rewind()
    return result
