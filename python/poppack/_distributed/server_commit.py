"""Replaces the checkpoint on a server, where Poppack can neither list nor delete.

Only the files of a checkpoint that was committed before this save began are emptied. Any other file
may belong to a save that is still running.
"""

import logging

from .._core.reader import Reader
from .._core.writer import Writer
from .._errors import Error, ErrorCode, make_error
from .folder import METADATA_FILE, Folder
from .items import NAME_ATTRIBUTE
from .metadata_file import WriteMetadata, named_files

_LOG = logging.getLogger("poppack")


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
        write_metadata(self._folder.file(METADATA_FILE), replaced)
        # An upload whose answer was lost is repeated, perhaps after a whole later save.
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

    def _is_empty(self, name: str) -> bool:
        try:
            with Reader(self._folder.file(name), allow_unsigned=True) as reader:
                return NAME_ATTRIBUTE not in reader.attributes
        except Error:
            return False
