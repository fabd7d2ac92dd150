"""The shape that a tensor or a feed has when it is loaded as one array."""

import dataclasses

from .. import _native
from .._errors import unsupported_tensor
from .._values import TensorInfo


def item_count(section: _native.Section) -> int:
    """Returns the number of items in a feed, or of replica groups in a tensor."""
    is_feed = section.kind() == "feed"
    return section.size() // section.item_size() if is_feed else section.replica_groups()


def array_info(section: _native.Section) -> TensorInfo:
    """Returns the type and shape of the whole payload.

    A feed's items, or a tensor's replica groups if it has several, become the first axis.
    """
    info = section.info()
    count = item_count(section)
    if section.kind() == "tensor" and count == 1:
        return info
    whole = dataclasses.replace(info, shape=(count, *info.shape))
    if _native.byte_size(whole) != section.size():
        why = "its items end within a byte; read them with items()"
        raise unsupported_tensor(section.name(), why)
    return whole
