"""Keeps the order of a tensor's elements in memory, such as channels-last.

A file is always row-major. But a fused optimizer needs its state in the layout of its parameter.
"""

from collections.abc import Sequence
from typing import Any

import torch


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides, step = [], 1
    for length in reversed(shape):
        strides.append(step)
        step *= length
    return tuple(reversed(strides))


def _is_dense(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether the elements fill their memory, with no gap and no overlap."""
    step = 1
    for stride, length in sorted(zip(strides, shape, strict=True)):
        if length == 0 or stride < 0 or (length > 1 and stride != step):
            return False
        step *= length
    return True


def strides_to_keep(tensor: Any) -> list[int] | None:
    shape, strides = tensor.shape, tensor.stride()
    is_kept = strides != row_major_strides(shape) and _is_dense(shape, strides)
    return list(strides) if is_kept else None


def with_strides(tensor: Any, strides: Sequence[int]) -> Any:
    """Returns the values of a row-major tensor in that layout."""
    if not _is_dense(tensor.shape, strides):
        raise ValueError(f"the strides {strides} do not fit the shape {list(tensor.shape)}")
    if (view := tensor.as_strided(tensor.shape, strides)).is_contiguous():
        return view
    result = torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype, device=tensor.device)
    copy_values(result, tensor)
    return result


def copy_values(target: Any, source: Any, non_blocking: bool = False) -> None:
    if source.element_size() == 1 and source.dtype == target.dtype:
        # PyTorch cannot copy some of its one-byte types, but it can copy them as uint8.
        target, source = target.view(torch.uint8), source.resolve_neg().view(torch.uint8)
    target.copy_(source, non_blocking=non_blocking)
