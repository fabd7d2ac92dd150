"""The files that a build reads and writes."""

import functools
import os
import pathlib
import tempfile
from collections.abc import Iterable

from ... import _native
from ..._core.files import Path

_LARGE = 1 << 20


def digests(paths: Iterable[Path]) -> list[str | None]:
    """Returns a digest of each file's bytes, or None if it is not a file that can be read."""
    return _native.digests_of_files(list(map(os.fsencode, paths)))


def digest(path: str) -> str | None:
    """The same for one file. A large one, such as a compiler, is read again only if it changed."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    if status.st_size < _LARGE:
        return digests([path])[0]
    return _digest_of_version(path, status.st_ino, status.st_size, status.st_ctime_ns)


@functools.cache
def _digest_of_version(path: str, *_: int) -> str | None:
    return digests([path])[0]


def replace_file(path: Path, content: bytes) -> None:
    """The file at `path` may be in use, by this process or another."""
    old = pathlib.Path(os.fsdecode(path))
    if old.is_file() and old.read_bytes() == content:
        return
    old.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=old.parent) as folder:
        new = pathlib.Path(folder, "new")
        new.touch(mode=0o777)
        new.write_bytes(content)
        new.replace(old)
