"""Dictionaries of tensors to and from files, for any Framework."""

import io
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from . import _native
from ._files import Output
from ._frameworks import Framework
from ._reader import Reader
from ._section import array_info
from ._writer import SectionId, Writer

# The segment attribute that holds what safetensors calls `__metadata__`.
METADATA = "metadata"

# Gives the memory of each section: one and the same object for those that are tied.
Load = Callable[[list[_native.Section]], list[Any]]


def save_tensors(
    framework: Framework,
    tensors: Mapping[str, Any],
    file: Output,
    metadata: Mapping[str, str] | None,
    compress: bool,
) -> None:
    if not isinstance(tensors, Mapping):
        raise TypeError(f"expected a dict of tensors, not {type(tensors).__name__}")
    for key, value in (metadata or {}).items():
        if not isinstance(value, str):
            raise TypeError(f"metadata {key!r} is a {type(value).__name__}, not a str")
    # Held to the end, so that no tensor's address can become another's.
    held = dict(tensors)
    infos = {name: framework.info_of(name, tensor) for name, tensor in held.items()}
    attributes = {} if metadata is None else {METADATA: metadata}
    written: dict[Hashable, SectionId] = {}
    with Writer(file, compress=compress, attributes=attributes) as out:
        for name, tensor in held.items():
            info = infos[name]
            memory = object() if 0 in info.shape else framework.memory_of(tensor)
            said = framework.attributes_of(tensor)
            if memory in written:
                out.add_alias(name, written[memory], info, attributes=said)
            else:
                data = framework.bytes_of(tensor)
                written[memory] = out.add_tensor(name, data, info, attributes=said)


def tensors_as_bytes(
    framework: Framework,
    tensors: Mapping[str, Any],
    metadata: Mapping[str, str] | None,
    compress: bool,
) -> bytes:
    file = io.BytesIO()
    save_tensors(framework, tensors, file, metadata, compress)
    return file.getvalue()


def load_tensors(
    framework: Framework, reader: Reader, load: Load, names: list[str] | None = None
) -> dict[str, Any]:
    """All of them by default. Tied tensors of one type and shape are one object."""
    sections = reader.select("tensor") if names is None else [reader.tensor(name) for name in names]
    loaded = load([section._native for section in sections])
    wrapped: dict[Hashable, Any] = {}
    tensors = {}
    for section, memory in zip(sections, loaded, strict=True):
        name, info = section.name, array_info(section)
        # An attribute may say more of a type that is not standard.
        if (key := (id(memory), info)) not in wrapped or info.block:
            wrapped[key] = framework.wrap(section, info, memory)
        tensors[name] = wrapped[key]
    return tensors
