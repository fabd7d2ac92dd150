"""Tells which is the later, where a folder also has a checkpoint in PyTorch's own format.

A copy does not keep the files' times, so a save records which of PyTorch's it has replaced.
"""

import hashlib
import logging
import os

from .._errors import ErrorCode, make_error
from .folder import Folder

_LOG = logging.getLogger("poppack")
_METADATA_FILE = ".metadata"


def pytorch_mark(folder: Folder) -> str:
    """Returns the SHA-256 of PyTorch's metadata, or "" if there is none."""
    try:
        with open(folder.path(_METADATA_FILE), "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()
    except FileNotFoundError:
        return ""


def retire_pytorch_checkpoint(folder: Folder) -> None:
    """PyTorch's own reader must not go on loading what has been replaced."""
    if folder.has(_METADATA_FILE):
        path = folder.path(_METADATA_FILE)
        os.rename(path, f"{path}.replaced")


def refuse_if_replaced_by_pytorch(folder: Folder, mark_at_save: str | None) -> None:
    if folder.is_remote:
        return
    with folder.trying_to(f"read {_METADATA_FILE}"):
        if mark_at_save is None:
            if folder.has(_METADATA_FILE):
                doubt = "it also has a checkpoint in PyTorch's own format, which may be later"
                _LOG.warning("%s: %s", folder, doubt)
        elif pytorch_mark(folder) not in ("", mark_at_save):
            problem = "it has a later checkpoint in PyTorch's own format; load that, or remove its"
            raise make_error(ErrorCode.CONFLICT, f"{folder}: {problem} {_METADATA_FILE}")
