"""Tells a place where no save has ever finished from one whose checkpoint cannot be loaded."""

import re

import torch.distributed
from torch.distributed.checkpoint import CheckpointException

from .._errors import Error, ErrorCode, make_error
from .._state.missing import absence_of
from .claims import FIRST_CLAIM
from .folder import METADATA_FILE, RANK_FILE, SAVED_MARK, Folder
from .pytorch_format import PYTORCH_METADATA

# Without collectives, PyTorch writes one for each rank.
_ANY_PYTORCH_METADATA = re.compile(r"(__[0-9]+)?\.metadata")


def is_missing(error: BaseException, ranks: int | None = None) -> bool:
    """Whether `load` raised this because no checkpoint has been saved, so a run may start afresh.

    That is so only if every rank found none, and all get the same answer. If not all processes took
    part in the load, give the number that did as `ranks`.
    """
    if ranks is None:
        is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        ranks = torch.distributed.get_world_size() if is_distributed else 1
    if not isinstance(error, CheckpointException) or len(error.failures) != ranks:
        return False
    causes = [cause for cause, _ in error.failures.values()]
    return all(isinstance(one, FileNotFoundError) and isinstance(one, Error) for one in causes)


def absence_in(folder: Folder) -> Error | None:
    """Returns a FileNotFoundError if no checkpoint was saved, or an Error for a trace of one."""
    if (absence := absence_of(folder.file(METADATA_FILE))) is None:
        return None
    if folder.is_remote:
        is_pytorchs = not absence_of(folder.file(PYTORCH_METADATA))
        has_lost_metadata = not absence_of(folder.file(SAVED_MARK))
    else:
        with folder.trying_to("list the folder"):
            try:
                is_pytorchs = bool(folder.names(_ANY_PYTORCH_METADATA))
                # A first save that has not finished has a claim, which is older than its files.
                has_lost_metadata = bool(folder.names(RANK_FILE) and not folder.names(FIRST_CLAIM))
            except FileNotFoundError:
                return absence
    if is_pytorchs:
        problem = (
            f"it has no {METADATA_FILE}, but seems to have a checkpoint in PyTorch's own format"
        )
        return make_error(ErrorCode.UNSUPPORTED, f"{folder}: {problem}")
    if has_lost_metadata:
        traces = SAVED_MARK if folder.is_remote else "the files of ranks"
        problem = f"it has lost its {METADATA_FILE}; to start afresh, remove {traces}"
        return make_error(ErrorCode.CORRUPT, f"{folder}: {problem}")
    return absence
