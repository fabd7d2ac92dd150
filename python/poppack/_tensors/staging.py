"""Loads sections onto a PyTorch device without holding them whole on the host.

The bytes pass through a small staging buffer. One part is copied on while the next is read.
"""

from collections.abc import Sequence

import torch

from .. import _native

# The size is fixed, because PyTorch keeps a block of pinned memory for each size it is asked for.
_STAGING_SIZE = 64 << 20


def load_onto(device: torch.device, sections: list[_native.Section]) -> list[torch.Tensor]:
    """Returns each payload as a uint8 tensor on `device`. Tied sections get the same object."""
    distinct, indexes = _native.untie(sections)
    targets = [torch.empty(one.size(), dtype=torch.uint8, device=device) for one in distinct]
    is_cuda = device.type == "cuda"
    staging = torch.empty(_STAGING_SIZE, dtype=torch.uint8, device="cpu", pin_memory=is_cuda)

    def copy_to_device(ranges: Sequence[tuple[int, int, int, int]]) -> None:
        for section, offset, start, size in ranges:
            part = targets[section][offset : offset + size]
            part.copy_(staging[start : start + size], non_blocking=is_cuda)
        if is_cuda:
            # The reader may reuse this part of the staging buffer once this function returns.
            torch.cuda.current_stream(device).synchronize()

    _native.read_through(distinct, staging.numpy(), copy_to_device)
    return [targets[index] for index in indexes]
