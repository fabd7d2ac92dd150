"""What PyTorch asks both a reader and a writer about the place of a checkpoint."""

import os

from .._core.files import Path
from .._core.url import Url
from .folder import Folder


class Placed:
    _folder: Folder

    @property
    def checkpoint_id(self) -> str:
        return str(self._folder)

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: Path | Url) -> bool:
        return isinstance(checkpoint_id, str | os.PathLike | Url) and checkpoint_id != ""

    def reset(self, checkpoint_id: Path | Url | None = None) -> None:
        if checkpoint_id is not None:
            self._folder = Folder(checkpoint_id)
