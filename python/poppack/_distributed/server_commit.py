"""Replaces the checkpoint on a server, where Poppack can neither list nor delete.

The metadata is uploaded on the condition that it replaces the version that was there when the save
began. So neither a slow save nor an upload that arrives late or twice undoes a later save, and the
replaced files are never needed again.
"""

import logging

from .._core.reader import Reader
from .._core.url import PinnedUrl
from .._core.writer import Writer
from .._errors import Error, ErrorCode, make_error
from .folder import METADATA_FILE, SAVED_MARK, Folder
from .items import NAME_ATTRIBUTE
from .metadata_file import WriteMetadata, current_files, named_files

_LOG = logging.getLogger("poppack")


class ServerCommit:
    """Make it before any rank uploads a file."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._seen = PinnedUrl(folder.file(METADATA_FILE))
        self._replaced = self._files_to_empty(self._seen)

    def commit(self, names: set[str], write_metadata: WriteMetadata) -> None:
        """Makes the checkpoint that of the ranks' files `names`, and empties those it replaces."""
        folder, seen, replaced = self._folder, self._seen, self._replaced

        def uploads(version: PinnedUrl, replaced: set[str]) -> bool:
            try:
                write_metadata(version, replaced, None)
            except Error as error:
                if error.code != ErrorCode.CONFLICT:
                    raise
                return False
            return True

        # A server that heeds conditions must refuse an upload that claims to replace nothing.
        if replaced and uploads(PinnedUrl(folder.file(METADATA_FILE)), set()):
            _LOG.warning("%s: the server ignores conditions, so earlier files are left", folder)
            replaced = set()
        # If an answer was lost, the checkpoint in the way of the second try is this one.
        elif not uploads(seen, replaced) and not (names and current_files(folder) == names):
            problem = f"another save has taken this one's place, or {METADATA_FILE} may not be read"
            raise make_error(ErrorCode.CONFLICT, f"{folder}: {problem}")
        try:
            Writer(folder.file(SAVED_MARK)).close()  # Each time, as a bucket may expire old files.
        except Error as error:
            _LOG.warning("the checkpoint is saved, but not marked as such: %s", error)
        try:
            for name in sorted(replaced):
                Writer(folder.file(name)).close()
        except Error as error:
            _LOG.warning("the checkpoint is saved, but earlier files are left: %s", error)

    def abandon(self, names: set[str]) -> None:
        """Keeps the files, because an upload of the metadata that seemed to fail may yet arrive."""

    def _files_to_empty(self, version: PinnedUrl) -> set[str]:
        try:
            current, replaced = named_files(self._folder, version)
        except Error as error:
            if self._folder.is_failed_look(error):
                raise
            if error.code != ErrorCode.IO:
                _LOG.warning("the files of the earlier checkpoint will be left: %s", error)
            return set()
        # Files are emptied in order, so the last tells whether that save lived to empty them all.
        return current if not replaced or self._is_empty(max(replaced)) else current | replaced

    def _is_empty(self, name: str) -> bool:
        try:
            with Reader(self._folder.file(name), allow_unsigned=True) as reader:
                return NAME_ATTRIBUTE not in reader.attributes
        except Error:
            return False
