"""The file by which a save in a folder shows that it may yet commit.

Its lock only tells that the save is alive. If the lock misleads, a save fails or leftovers stay
longer, but no checkpoint is harmed.
"""

import contextlib
import fcntl
import os
import re
import uuid
import weakref
from typing import BinaryIO

from .folder import Folder

CLAIM = re.compile(r"\.poppack-save-(over-)?[0-9a-f]{32}\.tmp")
# That of a save that found no checkpoint.
FIRST_CLAIM = re.compile(r"\.poppack-save-[0-9a-f]{32}\.tmp")


class Claim:
    def __init__(self, folder: Folder, is_first: bool) -> None:
        self.name = f".poppack-save-{'' if is_first else 'over-'}{uuid.uuid4().hex}.tmp"
        mode = 0o666 if is_first else 0o600  # A first one shows what access a new file gets here.
        self._descriptor = os.open(folder.path(self.name), os.O_RDWR | os.O_CREAT | os.O_EXCL, mode)
        self._close = weakref.finalize(self, os.close, self._descriptor)
        with contextlib.suppress(OSError):  # Some file systems have no locks.
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def open(self) -> BinaryIO:
        # On SMB, only the lock's holder may write.
        return open(os.dup(self._descriptor), "wb")

    def release(self) -> None:
        with contextlib.suppress(OSError):  # What was written has been closed already.
            self._close()


def is_dead(path: str) -> bool:
    """Whether it is known that no process holds this claim."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True
