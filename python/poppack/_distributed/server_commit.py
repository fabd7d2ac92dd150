"""Replaces the checkpoint on a server, where Poppack can neither list nor delete.

Only the files of a checkpoint that was committed before this save began are emptied. Any other file
may belong to a save that is still running.
"""

import itertools
import logging
import os
import time

from .._core.reader import Reader
from .._core.url import UrlTriedOnce
from .._core.writer import Writer
from .._errors import Error, ErrorCode, make_error
from .folder import METADATA_FILE, Folder
from .items import NAME_ATTRIBUTE
from .metadata_file import WriteMetadata, current_files, named_files

_LOG = logging.getLogger("poppack")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0


def _retries() -> int:
    given = os.environ.get("POPPACK_REMOTE_RETRIES", "")
    return int(given) if given.isdecimal() else 4


class ServerCommit:
    """Make it before any rank uploads a file."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._replaced: set[str] = set()
        try:
            current, replaced = named_files(folder)
        except Error as error:
            # S3 denies access to a missing object, to those who may not list the bucket.
            if not isinstance(error, FileNotFoundError | PermissionError):
                _LOG.warning("the files of the earlier checkpoint will be left: %s", error)
            return
        # Files are emptied in order, so the last tells whether that save lived to empty them all.
        is_tidy = not replaced or self._is_empty(max(replaced))
        self._replaced = current if is_tidy else current | replaced

    def commit(self, names: set[str], write_metadata: WriteMetadata) -> None:
        """Makes the checkpoint that of the ranks' files `names`, and empties those it replaces."""
        replaced = self._replaced - names
        self._upload(names, replaced, write_metadata)
        # The network may deliver an upload late, after it was given up and sent again.
        if names and self._is_empty(min(names)) and named_files(self._folder).current == names:
            problem = "a save that began later has emptied this one's files; save again"
            raise make_error(ErrorCode.CONFLICT, f"{self._folder}: {problem}")
        try:
            for name in sorted(replaced):
                Writer(self._folder.file(name)).close()
        except Error as error:
            _LOG.warning("the checkpoint is saved, but earlier files are left: %s", error)

    def abandon(self, names: set[str]) -> None:
        """Keeps the files, because an upload of the metadata that seemed to fail may yet arrive."""

    def _upload(self, names: set[str], replaced: set[str], write_metadata: WriteMetadata) -> None:
        """An upload whose answer is lost may have arrived, and a later save may have replaced it.

        Sent again, it would then name files that have been emptied. So it first looks.
        """
        folder = self._folder
        before = current_files(folder)
        for failures in itertools.count():
            try:
                write_metadata(UrlTriedOnce(folder.file(METADATA_FILE)), replaced, None)
                return
            except Error as error:
                if error.code != ErrorCode.IO or not folder.is_failed_look(error):
                    raise
                time.sleep(min(_FIRST_PAUSE * 2**failures, _LONGEST_PAUSE))
                now = current_files(folder)
                if now == names != before:
                    return
                if now != before:
                    problem = f"{folder}: another save has taken this one's place"
                    raise make_error(ErrorCode.CONFLICT, problem) from error
                # To a writer that may read nothing, every checkpoint looks absent.
                if failures >= _retries() or (names and not now and not self._may_read(min(names))):
                    raise

    def _may_read(self, name: str) -> bool:
        try:
            Reader(self._folder.file(name), allow_unsigned=True).close()
        except Error:
            return False
        return True

    def _is_empty(self, name: str) -> bool:
        try:
            with Reader(self._folder.file(name), allow_unsigned=True) as reader:
                return NAME_ATTRIBUTE not in reader.attributes
        except Error:
            return False
