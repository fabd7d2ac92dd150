"""What the ranks' files hold. An item is one shard of a tensor, or one value as bytes."""

import math
from typing import Any, NamedTuple

# A Writer's chunks are this large. Each is checked whole.
CHUNK_SIZE = 1 << 20
# The segment attribute in which a rank's file repeats its own name.
NAME_ATTRIBUTE = "poppack.checkpoint.file"

# The key in the state dict, and the shard's position in the whole tensor.
ItemKey = tuple[str, tuple[int, ...]]


def key_of(index: Any) -> ItemKey:
    """`index` is a MetadataIndex."""
    return index.fqn, tuple(index.offset or ())


class Item(NamedTuple):
    key: ItemKey
    # None for bytes, whose shape is their number. A planner may store another type than it states.
    dtype: Any
    shape: tuple[int, ...]

    @property
    def section_name(self) -> str:
        name, offsets = self.key
        return f"{name}@{','.join(map(str, offsets))}" if any(offsets) else name

    @property
    def size(self) -> int:
        return math.prod(self.shape) * (1 if self.dtype is None else int(self.dtype.itemsize))


class RankFile(NamedTuple):
    name: str
    items: list[Item]
    # Only with a seal: that of the section that lists the SHA-256 of each chunk.
    sha256: str | None = None
