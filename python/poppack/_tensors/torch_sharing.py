"""Finds the tensors of a model that share memory, so that loading one of them sets the others."""

from collections import defaultdict
from collections.abc import Container, Hashable, Mapping
from typing import Any

import torch

from .. import _native
from .shapes import array_info
from .torch_tensors import dtype_and_shape, memory_key, span_of, wrap


def storage_ptr(tensor: Any) -> int:
    """Returns the address of the tensor's storage. That is 0 if it has none."""
    try:
        return int(_storage(tensor).data_ptr())
    except (NotImplementedError, RuntimeError):
        return 0


def storage_size(tensor: Any) -> int:
    """Returns that storage's size in bytes."""
    try:
        return int(_storage(tensor).nbytes())
    except (NotImplementedError, RuntimeError):
        return int(tensor.numel() * tensor.element_size())


def _storage(tensor: Any) -> Any:
    return getattr(tensor, "untyped_storage", tensor.storage)()  # PyTorch 1 has only the second.


def overwritten_names(
    state: Mapping[str, Any], sections: Mapping[str, _native.Section]
) -> list[str]:
    """Returns the names whose stored values a later name would replace with different ones."""
    loaded = {
        name: own
        for name, own in state.items()
        if name in sections and _has_address(own) and own.numel()
    }
    shared = overlapping_names(loaded)
    groups: defaultdict[Hashable, dict[str, Any]] = defaultdict(dict)
    for name, own in loaded.items():
        if (
            name in shared
            and dtype_and_shape(sections[name], array_info(sections[name]))[1] == own.shape
        ):
            groups[own.device, storage_ptr(own)][name] = own
    return [name for group in groups.values() for name in _overwritten_in(group, sections)]


def _overwritten_in(group: dict[str, Any], sections: Mapping[str, _native.Section]) -> list[str]:
    """`group` is views of one storage."""
    views = {(memory_key(own), sections[name].digest()) for name, own in group.items()}
    if len(views) == 1:
        return []  # The usual tie, which costs no read.

    def values(name: str) -> Any:
        section = sections[name]
        return wrap(section, array_info(section), section.load()).to(group[name].dtype)

    def bits(tensor: Any) -> Any:
        return tensor.contiguous().reshape(-1).view(torch.uint8)

    # The load is tried on a copy of the storage.
    size = storage_size(next(iter(group.values())))
    trial = torch.empty(size + -size % 16, dtype=torch.uint8, device="cpu")
    places = {
        name: trial.view(own.dtype).as_strided(own.shape, own.stride(), own.storage_offset())
        for name, own in group.items()
        if (own.is_contiguous() or 0 not in own.stride()) and not (own.is_conj() or own.is_neg())
    }
    for name, place in places.items():
        place.copy_(values(name))
    return [
        name for name, place in places.items() if not torch.equal(bits(place), bits(values(name)))
    ]


def covered_names(state: Mapping[str, Any], loaded: Container[str]) -> set[str]:
    """Returns the names in `state` whose elements all lie in a tensor that is named in `loaded`."""
    by_storage: defaultdict[Hashable, dict[str, Any]] = defaultdict(dict)
    for name, tensor in state.items():
        if _has_address(tensor):
            storage = tensor.data_ptr() - tensor.storage_offset() * tensor.element_size()
            by_storage[tensor.device, storage][name] = tensor
    return {
        name
        for group in by_storage.values()
        for name, part in group.items()
        if name in loaded
        or any(_covers(whole, part) for other, whole in group.items() if other in loaded)
    }


def overlapping_names(tensors: Mapping[str, Any]) -> set[str]:
    """Returns the names of the tensors that may share an element with another. None is empty."""
    found = set()
    furthest = (0, 0, "")  # The device, end and name of the tensor that reaches furthest so far.
    for device, start, name in sorted(
        (tensor.get_device(), tensor.data_ptr(), name) for name, tensor in tensors.items()
    ):
        end = start + span_of(tensors[name])
        if device == furthest[0] and start < furthest[1]:
            found |= {name, furthest[2]}
        if device != furthest[0] or end > furthest[1]:
            furthest = device, end, name
    return found


def _has_address(tensor: Any) -> bool:
    if not isinstance(tensor, torch.Tensor) or torch.nn.parameter.is_lazy(tensor):
        return False
    return bool(tensor.layout == torch.strided and tensor.data_ptr() != 0)


def _covers(whole: Any, part: Any) -> bool:
    """Whether writing every element of `whole` also writes every element of `part`."""
    size = whole.numel() * whole.element_size()
    is_inside = 0 <= part.data_ptr() - whole.data_ptr() <= size - span_of(part)
    return bool(is_inside and span_of(whole) == size) or memory_key(whole) == memory_key(part)
