"""The file that describes a checkpoint. Writing it is what makes the checkpoint exist."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.distributed.checkpoint import metadata as dcp

from .._core.files import Output
from .._core.options import LoadOptions
from .._core.reader import Reader
from .._core.signing import PrivateKey
from .._core.url import Url
from .._core.writer import Writer
from .._errors import Error, ErrorCode, make_error
from .._state.decoding import decode, dtype_called, parsing, require_version
from .._state.encoding import dtype_name, encode
from .folder import METADATA_FILE, RANK_FILE, Folder
from .items import Item, RankFile
from .pytorch_format import refuse_if_replaced_by_pytorch
from .seals import SEAL_SECTION, check_seal

_SECTION = "poppack.checkpoint"
_VERSION = 1

# Takes where the metadata goes, the names of the files that the save is then to empty, and the
# folder's `pytorch_mark`, if that is known.
WriteMetadata = Callable[[Output, set[str], str | None], None]


class Contents(NamedTuple):
    """The `storage_data` of PyTorch's Metadata."""

    files: list[RankFile]
    signed_by: list[str]


class NamedFiles(NamedTuple):
    current: set[str]
    replaced: set[str]


def refuse_foreign_metadata(folder: Folder) -> None:
    """Raises if a save would replace a sound Poppack file that belongs to no checkpoint."""
    try:
        with Reader(folder.file(METADATA_FILE), allow_unsigned=True) as reader:
            is_foreign = reader.find("opaque", _SECTION) is None
    except Error as error:
        if folder.is_failed_look(error):
            raise
        return
    if is_foreign:
        problem = f"{folder}: its {METADATA_FILE} is not a checkpoint's; move it, or save elsewhere"
        raise make_error(ErrorCode.CONFLICT, problem)


def named_files(folder: Folder, version: Url | None = None) -> NamedFiles:
    """For a save, which uses nothing else of the old checkpoint, and so asks for no signature."""
    with Reader(version or folder.file(METADATA_FILE), allow_unsigned=True) as reader:
        text = bytes(reader.opaque(_SECTION).load())
    with parsing(subject := _subject(folder)):
        document = json.loads(text)
        require_version(document, _VERSION, subject)
        return NamedFiles(
            {_file_name(file["name"]) for file in document["files"]},
            set(map(_file_name, document.get("replaced", []))),
        )


def current_files(folder: Folder) -> set[str]:
    """An absent or damaged checkpoint has none, so that it does not stop a run from saving."""
    try:
        return named_files(folder).current
    except Error as error:
        if folder.is_failed_look(error):
            raise
        return set()


def metadata_writer(
    metadata: Any, files: list[RankFile], private_key: PrivateKey | None
) -> WriteMetadata:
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

    def write(output: Output, replaced: set[str], pytorch_mark: str | None) -> None:
        earlier = {"replaced": sorted(replaced), "pytorch_metadata": pytorch_mark}
        text = json.dumps(document | earlier, separators=(",", ":"))
        with Writer(output, compress=True, private_key=private_key) as out:
            out.add_opaque(_SECTION, text.encode(), format="json")

    return write


def read_metadata(folder: Folder, options: LoadOptions) -> Any:
    """Returns PyTorch's Metadata."""
    text, signed_by = _read_text(folder, options)
    with parsing(subject := _subject(folder)):
        document = json.loads(text)
        require_version(document, _VERSION, subject)
        mark = document.get("pytorch_metadata")
        metadata = dcp.Metadata(
            {name: _entry_from(entry) for name, entry in document["entries"].items()},
            planner_data=decode(document["planner_data"], {}, {}),
            storage_data=Contents([_file_from(file) for file in document["files"]], signed_by),
            storage_meta=dcp.StorageMeta(checkpoint_id=str(folder)),
        )
    refuse_if_replaced_by_pytorch(folder, mark)
    return metadata


def _subject(folder: Folder) -> str:
    return f"{folder}: the checkpoint's metadata"


def _read_text(folder: Folder, options: LoadOptions) -> tuple[bytes, list[str]]:
    """Also returns the id of the trusted key that signed it, if a signature is required."""
    file = folder.file(METADATA_FILE)
    try:
        with Reader(file, **options) as reader:
            return bytes(reader.opaque(_SECTION).load()), reader.signed_by
    except Error as error:
        if error.code != ErrorCode.UNTRUSTED:
            raise
        with Reader(file, allow_unsigned=True) as reader:
            if (seal := reader.find("opaque", SEAL_SECTION)) is None:
                raise
            text = bytes(reader.opaque(_SECTION).load())
    return text, check_seal(seal.load(), text, options.get("trusted_keys"), _subject(folder))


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


def _file_name(name: str) -> str:
    # Any other name could lead a load, or the clean-up after a save, out of the folder.
    if not RANK_FILE.fullmatch(name):
        raise ValueError(f"{name!r} is not the name of a rank's file")
    return name


def _file_from(file: Any) -> RankFile:
    items = [
        Item((name, _counts(at)), None if dtype is None else dtype_called(dtype), _counts(shape))
        for name, at, dtype, shape in file["items"]
    ]
    return RankFile(_file_name(file["name"]), items, file["sha256"])


def _counts(values: Any) -> tuple[int, ...]:
    for value in values:
        if type(value) is not int or value < 0:
            raise ValueError(f"{values!r} is not a list of sizes")
    return tuple(values)
