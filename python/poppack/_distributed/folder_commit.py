"""Replaces the checkpoint in a folder, while other saves may be doing the same.

It needs no lock, which a killed save could keep and some file systems lack. A save first creates a
claim, which it later fills with its metadata and renames to metadata.pop. Whoever removes that
claim knows that the save has either committed already, or never will. spec/state.md has the rules.
"""

import contextlib
import errno
import logging
import os
import re
import time
from collections.abc import Iterator

from .._errors import Error, ErrorCode, make_error
from .access import access_of, common_access, grant
from .claims import CLAIM, Claim, is_dead
from .folder import METADATA_FILE, RANK_FILE, Folder, sync_file, sync_names
from .metadata_file import WriteMetadata, current_files, named_files
from .pytorch_format import pytorch_mark, retire_pytorch_checkpoint

_LOG = logging.getLogger("poppack")
# Any Writer's. It may belong to a file that is being saved beside the checkpoint, until it is old.
_TEMPORARY = re.compile(r"\.poppack-[0-9a-f]+\.tmp")
_ABANDONED_AFTER = 24 * 3600
# The claim of no save. It shows that the files beside it never were a checkpoint.
_ENDED = f".poppack-save-{0:032}.tmp"


class FolderCommit:
    """Make it before any rank creates a file."""

    def __init__(self, folder: Folder, sync: bool) -> None:
        self._folder, self._sync = folder, sync
        # A file's claim is older than the file, so claims are listed second. And they are listed
        # before this one exists, so no two saves each take the other for the earlier.
        with folder.trying_to("list the folder"):
            self._earlier_files = folder.names(RANK_FILE)
            self._earlier_claims = folder.names(CLAIM)
        with self._tidying():
            self._make_room()
        with folder.trying_to("create a file"):
            self._claim = Claim(folder, is_first=not folder.has(METADATA_FILE))

    def commit(self, names: set[str], write_metadata: WriteMetadata) -> None:
        """Makes the checkpoint that of the ranks' files `names`, and removes all others."""
        folder = self._folder
        with folder.trying_to("commit the checkpoint"):
            try:
                replaced = self._fill_claim(names, write_metadata)
                with self._tidying():
                    for claim in self._earlier_claims:
                        folder.remove(claim)
                os.rename(folder.path(self._claim.name), folder.path(METADATA_FILE))
            except FileNotFoundError:
                if folder.has(self._claim.name):
                    raise
                problem = f"{folder}: a save that began later has taken this one's place"
                raise make_error(ErrorCode.CONFLICT, problem) from None
            finally:
                self._claim.release()
            if self._sync:
                sync_names(folder.path(""))
        with self._tidying():
            retire_pytorch_checkpoint(folder)
        with self._tidying():
            self._remove_unless_in_use(self._files_of_ended_saves() | replaced)
            self._remove_abandoned_temporaries()

    def abandon(self, names: set[str]) -> None:
        self._claim.release()
        with self._tidying():
            self._clear_away({self._claim.name}, names)  # The rename may have been done.

    def _make_room(self) -> None:
        """Removes what ended saves have left, which may be all the space that this one needs."""
        dead = {name for name in self._earlier_claims if is_dead(self._folder.path(name))}
        self._clear_away(dead, self._earlier_files if dead == self._earlier_claims else set())

    def _clear_away(self, claims: set[str], files: set[str]) -> None:
        """Before the first commit, files without a claim would look like a damaged checkpoint."""
        folder = self._folder
        is_first = not folder.has(METADATA_FILE)
        for name in claims:
            if is_first:
                with contextlib.suppress(FileNotFoundError):
                    os.rename(folder.path(name), folder.path(_ENDED))
                    self._earlier_claims.add(_ENDED)
            else:
                folder.remove(name)
        self._remove_unless_in_use(files)
        if is_first and claims and not folder.names(RANK_FILE):
            folder.remove(_ENDED)

    def _fill_claim(self, names: set[str], write_metadata: WriteMetadata) -> set[str]:
        """Returns the files of the checkpoint that it is to replace."""
        folder = self._folder
        claim, metadata = folder.path(self._claim.name), folder.path(METADATA_FILE)
        for name in sorted(names):
            if not folder.has(name):
                problem = f"{folder}: {name} is missing: all ranks must share the folder"
                raise make_error(ErrorCode.IO, problem, errno.ENOENT)
        if folder.has(METADATA_FILE) and not os.access(metadata, os.W_OK):
            raise PermissionError(errno.EACCES, f"{METADATA_FILE} is write-protected")
        replaced = current_files(folder)
        access = common_access([metadata, *map(folder.path, replaced)]) or access_of(claim)
        for path in (claim, *map(folder.path, sorted(names))):
            try:
                grant(path, access)
            except FileNotFoundError:
                raise
            except OSError as error:
                _LOG.warning("%s: cannot set its mode: %s", path, error.strerror)
        mark = None
        with self._tidying():
            mark = pytorch_mark(folder)
        with self._claim.open() as file:
            write_metadata(file, set(), mark)
            if self._sync:
                sync_file(file.fileno())
        return replaced

    def _files_of_ended_saves(self) -> set[str]:
        files = self._folder.names(RANK_FILE)
        running = self._folder.names(CLAIM)
        if not running:
            return files
        # A name does not tell whose file it is. The save that began later removes the rest.
        return set() if running & self._earlier_claims else self._earlier_files

    def _remove_unless_in_use(self, names: set[str]) -> None:
        """The saves that wrote these must be unable to commit from now on."""
        if names and self._folder.has(METADATA_FILE):
            names = names - named_files(self._folder).current
            if names and self._sync:
                # What was just read may be another save's metadata, and not yet on the disk.
                sync_names(self._folder.path(""))
        for name in sorted(names):
            with self._tidying():
                self._folder.remove(name)

    def _remove_abandoned_temporaries(self) -> None:
        for name in self._folder.names(_TEMPORARY):
            with contextlib.suppress(FileNotFoundError):
                if time.time() - os.lstat(self._folder.path(name)).st_mtime > _ABANDONED_AFTER:
                    self._folder.remove(name)

    @contextlib.contextmanager
    def _tidying(self) -> Iterator[None]:
        try:
            yield
        except (Error, OSError) as error:
            _LOG.warning("%s: files of another save are left: %s", self._folder, error)
