"""The steps of a save, as torch.distributed.checkpoint calls them."""

import logging
import os
import uuid
from typing import Any

import torch
from torch.distributed.checkpoint import metadata as dcp
from torch.distributed.checkpoint import storage

from .._core.files import Path
from .._core.reopening import lasting_keys
from .._core.signing import Key
from .._core.url import Url
from .._errors import Error, ErrorCode, make_error
from .authentication import make_seal
from .folder import Folder
from .items import RankFile
from .metadata_file import read_metadata, refuse_foreign_metadata, write_metadata
from .rank_writer import write_rank_file

_LOG = logging.getLogger("poppack")


class StorageWriter(storage.StorageWriter):  # type: ignore[misc]
    """Saves a checkpoint to a folder that all ranks share, or below an s3:// URL.

    Each rank writes a file of its own. The new checkpoint replaces the one at that place only when
    all have, so a save that fails or is killed leaves the old one whole.

    `private_key` signs the checkpoint, and must be given on every rank. `compress` uses zstd. With
    `sync`, as with PyTorch's `sync_files`, the files are on the disk when the save returns.
    """

    def __init__(
        self,
        path: Path | Url,
        *,
        private_key: Key | None = None,
        compress: bool = False,
        sync: bool = True,
    ) -> None:
        self._folder = Folder(path)
        self._key = None if private_key is None else (lasting_keys([private_key]) or [])[0]
        self._compress, self._sync = compress, sync
        self._rank = 0
        self._earlier_files: set[str] = set()

    @property
    def checkpoint_id(self) -> str:
        return str(self._folder)

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: Path | Url) -> bool:
        return isinstance(checkpoint_id, str | os.PathLike | Url) and checkpoint_id != ""

    def reset(self, checkpoint_id: Path | Url | None = None) -> None:
        if checkpoint_id is not None:
            self._folder = Folder(checkpoint_id)

    def storage_meta(self) -> Any:
        return dcp.StorageMeta(checkpoint_id=self.checkpoint_id, save_id=str(uuid.uuid4()))

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        if not kwargs.get("use_collectives", True):
            problem = "use_collectives=False is refused: no rank would know when all have written"
            raise make_error(ErrorCode.UNSUPPORTED, problem)
        self._rank = kwargs.get("rank") or 0

    def prepare_local_plan(self, plan: Any) -> Any:
        self._folder.create(self._sync)
        return plan

    def prepare_global_plan(self, plans: list[Any]) -> list[Any]:
        # The plans are given no file names, because a planner may cache them for the next save.
        if self._key is not None:
            make_seal(b"", self._key)  # A bad key fails now, not when all has been written.
        refuse_foreign_metadata(self._folder)
        self._earlier_files = self._folder.rank_files()
        return plans

    def write_data(self, plan: Any, planner: Any) -> Any:
        results = []
        if plan.items:
            options = {"compress": self._compress, "sync": self._sync}
            is_signed = self._key is not None
            file = write_rank_file(
                self._folder, self._rank, plan.items, planner, is_signed, **options
            )
            stored = file, str(self._folder).rstrip("/")
            results = [
                storage.WriteResult(request.index, item.size, stored)
                for request, item in zip(plan.items, file.items, strict=True)
            ]
        done = torch.futures.Future()
        done.set_result(results)
        return done

    def finish(self, metadata: Any, results: list[list[Any]]) -> None:
        stored = [written[0].storage_data for written in results if written]
        files: list[RankFile] = [file for file, _ in stored]
        for file, place in stored:
            # A shared folder may have another path on each machine, so it is searched instead.
            if self._folder.is_remote and place != str(self._folder).rstrip("/"):
                problem = f"a rank wrote to {place}, but all must be given the same URL"
                raise make_error(ErrorCode.INVALID_ARGUMENT, f"{self._folder}: {problem}")
            if (file.sha256 is None) != (self._key is None):
                problem = "private_key must be given on every rank, or on none"
                raise make_error(ErrorCode.INVALID_ARGUMENT, f"{self._folder}: {problem}")
            if self._folder.lacks(file.name):
                problem = "all ranks must share the folder, and only one save may use it at a time"
                raise make_error(ErrorCode.IO, f"{self._folder}: {file.name} is missing: {problem}")
        replaced = self._uploaded_files() if self._folder.is_remote else self._earlier_files
        write_metadata(self._folder, metadata, files, self._key, self._sync)
        for name in sorted(replaced - {file.name for file in files}):
            try:
                self._folder.discard(name)
            except (Error, OSError) as error:
                _LOG.warning("the checkpoint is saved, but an earlier file is left: %s", error)

    def _uploaded_files(self) -> set[str]:
        try:
            return {file.name for file in read_metadata(self._folder, None).storage_data}
        except Error as error:
            # S3 denies access to a missing object, to those who may not list the bucket.
            if not isinstance(error, FileNotFoundError | PermissionError):
                _LOG.warning("the files of the earlier checkpoint are left: %s", error)
            return set()
