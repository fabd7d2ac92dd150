"""Loading into a device's memory by way of a small staging area, while the next part is read."""

from collections.abc import Sequence

import torch

from . import _native

# Always the same, since PyTorch keeps a block of pinned memory for each size that it is asked for.
_STAGING_SIZE = 64 << 20


def load_onto(device: torch.device, sections: list[_native.Section]) -> list[torch.Tensor]:
    """The bytes of each section. Tied sections get one and the same object."""
    distinct, places = _native.untie(sections)
    targets = [torch.empty(one.size(), dtype=torch.uint8, device=device) for one in distinct]
    is_cuda = device.type == "cuda"
    staging = torch.empty(_STAGING_SIZE, dtype=torch.uint8, device="cpu", pin_memory=is_cuda)

    def deliver(ranges: Sequence[tuple[int, int, int, int]]) -> None:
        for section, offset, start, size in ranges:
            part = targets[section][offset : offset + size]
            part.copy_(staging[start : start + size], non_blocking=is_cuda)
        if is_cuda:
            torch.cuda.current_stream(device).synchronize()

    _native.read_through(distinct, staging.numpy(), deliver)
    return [targets[place] for place in places]
