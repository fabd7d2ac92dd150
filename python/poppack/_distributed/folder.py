"""The place of one checkpoint: a folder on a disk, or a prefix on a server."""

import contextlib
import errno
import os
import pathlib
import re
import uuid

from .. import _native
from .._core.files import Path
from .._core.reopening import lasting
from .._core.url import Url
from .._core.writer import Writer
from .._errors import ErrorCode, make_error

RANK_FILE = re.compile(r"rank-[0-9]+-[0-9a-f]{32}\.pop")


def new_rank_file(rank: int) -> str:
    """Returns a name that no other save uses, so that none overwrites a checkpoint's file."""
    return f"rank-{rank}-{uuid.uuid4().hex}.pop"


def _sync_names(folder: pathlib.Path) -> None:
    # As for a file's folder: one that may be written but not listed cannot be synced.
    with contextlib.suppress(PermissionError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno != errno.EINVAL:  # The file system has nothing to sync.
                raise
        finally:
            os.close(descriptor)


class Folder:
    def __init__(self, place: Path | Url) -> None:
        if not isinstance(place, str | os.PathLike | Url):
            raise TypeError(f"a checkpoint's place is a path or a URL, not {type(place).__name__}")
        self._url = place if isinstance(place, Url) else None
        self._name: str = place.url if isinstance(place, Url) else lasting(place)
        if not self._name:
            raise make_error(ErrorCode.INVALID_ARGUMENT, "the checkpoint's path is empty")
        self.is_remote = self._url is not None or _native.is_url(os.fsencode(self._name))

    def __str__(self) -> str:
        return _native.without_secrets(self._name) if self.is_remote else self._name

    def file(self, name: str) -> str | Url:
        has_query = self._name.lower().startswith(("http://", "https://"))
        start, mark, query = self._name.partition("?") if has_query else (self._name, "", "")
        joined = f"{start.rstrip('/')}/{name}{mark}{query}"
        return joined if self._url is None else Url(joined, self._url._credentials)

    def create(self, sync: bool) -> None:
        if not self.is_remote:
            try:
                path = pathlib.Path(self._name)
                new = [each for each in (path, *path.parents) if not each.exists()]
                os.makedirs(path, exist_ok=True)
                for each in new if sync else ():
                    _sync_names(each.parent)
            except OSError as error:
                problem = f"{self}: cannot make the folder: {error.strerror}"
                raise make_error(ErrorCode.IO, problem, error.errno or 0) from None

    def rank_files(self) -> set[str]:
        """Those of any save. A server cannot be asked, so it seems to have none."""
        return set() if self.is_remote else set(filter(RANK_FILE.fullmatch, os.listdir(self._name)))

    def lacks(self, name: str) -> bool:
        """A server has confirmed each upload, so it is not asked again."""
        return not self.is_remote and not os.path.exists(os.path.join(self._name, name))

    def discard(self, name: str) -> None:
        if self.is_remote:
            # The library cannot delete from a server, but an empty file frees the space.
            Writer(self.file(name)).close()
        elif not self.lacks(name):
            os.unlink(os.path.join(self._name, name))
