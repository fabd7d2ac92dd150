"""Saves and loads dictionaries of tensors. `poppack.numpy` and `poppack.torch` share this code."""

import io
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from .. import _native
from .._errors import NotTensorsError, unsupported_tensor
from .._tensors import jax_keys
from .._tensors.dtypes import TYPE_ATTRIBUTES
from .._tensors.frameworks import Framework, Wrapper
from .._tensors.shapes import array_info
from .._typing import Unpack
from .batch import Batch
from .files import Output, other_format_of
from .options import SaveOptions, for_saving, refuse, require_known
from .reader import Reader
from .saving import any_output, check_poppack_save
from .writer import Writer

# The segment attribute that holds what safetensors calls `__metadata__`.
METADATA_ATTRIBUTE = "metadata"

# A function that returns the payload of each section, and the same object for tied sections.
LoadPayloads = Callable[[list[_native.Section]], list[Any]]


def save_file(
    framework: Framework,
    tensors: Mapping[str, Any],
    file: Output,
    metadata: Mapping[str, str] | None,
    sort_keys: bool,
    options: SaveOptions,
) -> None:
    """Writes safetensors if the file is named so, and otherwise a Poppack file."""
    require_known(options, SaveOptions)
    if other_format_of(file) != "safetensors":
        save_tensors(framework, tensors, file, metadata, sort_keys=sort_keys, **options)
        return
    unfit = "compress", "level", "base", "private_key", "encrypt_to", "identity", "decrypt"
    refuse(options, "a safetensors file cannot be saved with", *unfit)
    held = _checked(tensors, metadata, sort_keys)
    fields = [{"name": name, "info": framework.info_of(name, one)} for name, one in held.items()]
    for name, tensor in held.items():
        if jax_keys.is_key(tensor):
            raise unsupported_tensor(name, "safetensors has no type for a random key", TypeError)
    listed = list(held.values())
    _native.save_safetensors(
        any_output(file, options),
        fields,
        metadata,
        lambda number: framework.bytes_of(listed[number]),
        for_saving(options),
    )


def _checked(
    tensors: Mapping[str, Any], metadata: Mapping[str, str] | None, sort_keys: bool
) -> dict[str, Any]:
    if not isinstance(tensors, Mapping):
        raise NotTensorsError(f"expected a dict of tensors, not {type(tensors).__name__}")
    for key, value in (metadata or {}).items():
        if not isinstance(value, str):
            raise TypeError(f"metadata {key!r} is a {type(value).__name__}, not a str")
    # A mapping may make tensors on demand. Keep them all alive, so that no address is reused.
    held = dict(tensors)
    for name in held:
        if not isinstance(name, str):
            raise TypeError(f"a tensor's name is a str, and {name!r} is a {type(name).__name__}")
    return {name: held[name] for name in sorted(held)} if sort_keys else held


def save_tensors(
    framework: Framework,
    tensors: Mapping[str, Any],
    file: Output,
    metadata: Mapping[str, str] | None,
    *,
    documents: Mapping[str, bytes] | None = None,
    sort_keys: bool = False,
    **options: Unpack[SaveOptions],
) -> None:
    """Writes a Poppack file."""
    check_poppack_save(file, options)
    held = _checked(tensors, metadata, sort_keys)
    infos = {name: framework.info_of(name, tensor) for name, tensor in held.items()}
    attributes = {} if metadata is None else {METADATA_ATTRIBUTE: metadata}
    with Writer(file, attributes=attributes, **options) as out:
        batch = Batch(out._native, framework)
        first_names: dict[Hashable, str] = {}
        for name, tensor in held.items():
            info = infos[name]
            memory = object() if 0 in info.shape else framework.memory_key(tensor)
            fields = {"name": name, "info": info, "attributes": framework.attributes_of(tensor)}
            if memory in first_names:
                batch.write()
                out._native.add_alias(fields, batch.ids[first_names[memory]])
            else:
                first_names[memory] = name
                batch.add(fields, tensor)
        batch.write()
        for name, text in (documents or {}).items():
            out.add_opaque(name, text, format="json")


def tensors_as_bytes(
    framework: Framework,
    tensors: Mapping[str, Any],
    metadata: Mapping[str, str] | None,
    sort_keys: bool,
    options: SaveOptions,
) -> bytes:
    require_known(options, SaveOptions)
    refuse(options, "bytes cannot be saved with", "atomic", "sync")
    file = io.BytesIO()
    save_tensors(framework, tensors, file, metadata, sort_keys=sort_keys, **options)
    return file.getvalue()


def load_tensors(
    framework: Wrapper,
    reader: Reader,
    names: list[str] | None = None,
    load: LoadPayloads | None = None,
) -> dict[str, Any]:
    """Loads the tensors in `names`, or by default all of them.

    Tied tensors that have the same type and shape are returned as one object.
    """
    sections = reader.select("tensor") if names is None else map(reader.tensor, names)
    native_sections = [section._native for section in sections]
    loaded = (load or reader._load)(native_sections)
    # Keeping a key for every tensor would bring on a full garbage collection.
    tied = {memory for memory, count in Counter(map(id, loaded)).items() if count > 1}
    firsts: dict[Hashable, _native.Section] = {}
    tensors: dict[str, Any] = {}
    for section, memory in zip(native_sections, loaded, strict=True):
        info = array_info(section)
        first = firsts.setdefault((id(memory), info), section) if id(memory) in tied else section
        if first is not section and _type_attributes(first) == _type_attributes(section):
            tensors[section.name()] = tensors[first.name()]
        else:
            tensors[section.name()] = framework.wrap(section, info, memory)
    return tensors


def _type_attributes(section: _native.Section) -> list[Any]:
    return list(map(section.attributes().get, TYPE_ATTRIBUTES))
