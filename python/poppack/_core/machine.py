"""What native code that was compiled on this machine may depend on."""

import functools
import os

from .. import _native
from .._values import Target


@functools.cache
def cpu() -> Target:
    """Returns this CPU's most general target: its architecture, with all its features."""
    return _native.targets_of("host")[-1]


def cpu_key() -> str:
    """Returns the same as text, for a cache's key."""
    return " ".join([cpu().properties["arch"], *sorted(cpu().features)])


def c_library() -> str:
    return os.confstr("CS_GNU_LIBC_VERSION") or ""
