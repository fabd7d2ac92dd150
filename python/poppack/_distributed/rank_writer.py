"""Writes one rank's share of a checkpoint."""

import contextlib
import io
from typing import Any

from .._core.tensor_files import _Batch
from .._core.writer import Writer
from .._tensors import torch_tensors
from .authentication import chunk_hashes, sha256
from .folder import Folder, new_rank_file
from .items import HASHES_SECTION, NAME_ATTRIBUTE, Item, RankFile, key_of
from .planners import saves_in_place


def write_rank_file(
    folder: Folder, rank: int, requests: list[Any], planner: Any, hashed: bool, **options: Any
) -> RankFile:
    """`requests` are WriteItems, and `options` are those of a Writer."""
    name = new_rank_file(rank)
    try:
        # Nothing refers to this name yet, so it needs no temporary file, which a kill would leave.
        with Writer(
            folder.file(name), atomic=False, attributes={NAME_ATTRIBUTE: name}, **options
        ) as out:
            items, hashes = _write_items(out, requests, planner, hashed)
            if hashed:
                out.add_opaque(HASHES_SECTION, hashes, compress=False)
    except BaseException:
        if not folder.is_remote:
            with contextlib.suppress(OSError):
                folder.discard(name)
        raise
    return RankFile(name, items, sha256(hashes) if hashed else None)


def _write_items(
    out: Writer, requests: list[Any], planner: Any, hashed: bool
) -> tuple[list[Item], bytes]:
    batch, may_wait = _Batch(out._native), saves_in_place(planner)
    items, hashes = [], []
    for request in requests:
        value, key = planner.resolve_data(request), key_of(request.index)
        if isinstance(value, io.BytesIO):
            data = value.getvalue()
            item = Item(key, None, (len(data),))
            out.add_opaque(item.section_name, data)
        else:
            info = torch_tensors.info_of(key[0], value)
            data = torch_tensors.bytes_of(value)
            item = Item(key, value.dtype, tuple(value.shape))
            batch.add({"name": item.section_name, "info": info}, data)
            if not may_wait:
                batch.write()
        items.append(item)
        if hashed:
            hashes.append(chunk_hashes([data]))
    batch.write()
    return items, b"".join(hashes)
