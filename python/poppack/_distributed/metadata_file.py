"""The file that describes a checkpoint. Writing it is what makes the checkpoint exist."""

import json
from typing import Any

import torch
from torch.distributed.checkpoint import metadata as dcp

from .._core.reader import Reader
from .._core.signing import Key, Keys
from .._core.writer import Writer
from .._errors import Error, ErrorCode, make_error
from .._state.decoding import decode, dtype_called, parsing, require_version
from .._state.encoding import dtype_name, encode
from .authentication import check_seal, make_seal
from .folder import RANK_FILE, Folder
from .items import Item, RankFile

_NAME = "metadata.pop"
_SECTION = "poppack.checkpoint"
_SEAL_SECTION = "poppack.checkpoint.seal"
_VERSION = 1


def refuse_foreign_metadata(folder: Folder) -> None:
    """Raises if a save would replace a sound Poppack file that belongs to no checkpoint."""
    try:
        with Reader(folder.file(_NAME)) as reader:
            is_foreign = reader.find("opaque", _SECTION) is None
    except Error:
        return  # It is absent or damaged.
    if is_foreign:
        problem = f"{folder}: its {_NAME} is not a checkpoint's; move it, or save elsewhere"
        raise make_error(ErrorCode.CONFLICT, problem)


def write_metadata(
    folder: Folder, metadata: Any, files: list[RankFile], private_key: Key | None, sync: bool
) -> None:
    planner_data, arrays = encode(metadata.planner_data, "planner_data")
    for name in arrays:
        raise make_error(
            ErrorCode.UNSUPPORTED, f"planner_data cannot hold an array, as {name!r} is"
        )
    document = {
        "version": _VERSION,
        "entries": {name: _entry_json(one) for name, one in metadata.state_dict_metadata.items()},
        "files": [_file_json(file) for file in files],
        "planner_data": planner_data,
    }
    text = json.dumps(document, separators=(",", ":")).encode()
    seal = None if private_key is None else make_seal(text, private_key)
    with Writer(folder.file(_NAME), compress=True, sync=sync) as out:
        out.add_opaque(_SECTION, text, format="json")
        if seal is not None:
            out.add_opaque(_SEAL_SECTION, seal)


def read_metadata(folder: Folder, trusted_keys: Keys | None) -> Any:
    """Returns PyTorch's Metadata. Its `storage_data` is the list of the ranks' files."""
    with Reader(folder.file(_NAME)) as reader:
        text = bytes(reader.opaque(_SECTION).load())
        seal = reader.find("opaque", _SEAL_SECTION)
    subject = f"{folder}: the checkpoint's metadata"
    if trusted_keys is not None:
        if seal is None:
            raise make_error(ErrorCode.UNTRUSTED, f"{folder}: the checkpoint is not signed")
        check_seal(seal.load(), text, trusted_keys, subject)
    with parsing(subject):
        document = json.loads(text)
        require_version(document, _VERSION, subject)
        return dcp.Metadata(
            {name: _entry_from(entry) for name, entry in document["entries"].items()},
            planner_data=decode(document["planner_data"], {}, {}),
            storage_data=[_file_from(file) for file in document["files"]],
            storage_meta=dcp.StorageMeta(checkpoint_id=str(folder)),
        )


def _entry_json(entry: Any) -> Any:
    if isinstance(entry, dcp.BytesStorageMetadata):
        return None
    return {
        "dtype": dtype_name(entry.properties.dtype),
        "shape": entry.size,
        "requires_grad": entry.properties.requires_grad,
        "shards": [[chunk.offsets, chunk.sizes] for chunk in entry.chunks],
    }


def _entry_from(entry: Any) -> Any:
    if entry is None:
        return dcp.BytesStorageMetadata()
    dtype, needs_grad = dtype_called(entry["dtype"]), bool(entry["requires_grad"])
    return dcp.TensorStorageMetadata(
        dcp.TensorProperties(dtype=dtype, requires_grad=needs_grad),
        torch.Size(_counts(entry["shape"])),
        [
            dcp.ChunkStorageMetadata(torch.Size(_counts(offsets)), torch.Size(_counts(sizes)))
            for offsets, sizes in entry["shards"]
        ],
    )


def _file_json(file: RankFile) -> Any:
    items = [
        [*item.key, None if item.dtype is None else dtype_name(item.dtype), item.shape]
        for item in file.items
    ]
    return {"name": file.name, "sha256": file.sha256, "items": items}


def _file_from(file: Any) -> RankFile:
    # Any other name could lead a load, or the clean-up after a save, out of the folder.
    if not RANK_FILE.fullmatch(file["name"]):
        raise ValueError(f"{file['name']!r} is not the name of a rank's file")
    items = [
        Item((name, _counts(at)), None if dtype is None else dtype_called(dtype), _counts(shape))
        for name, at, dtype, shape in file["items"]
    ]
    return RankFile(file["name"], items, file["sha256"])


def _counts(values: Any) -> tuple[int, ...]:
    for value in values:
        if type(value) is not int or value < 0:
            raise ValueError(f"{values!r} is not a list of sizes")
    return tuple(values)
