"""The shared libraries that this process has loaded."""

import ctypes
import functools
import os


def libraries_with(symbol: str) -> set[str]:
    """Returns the paths of those that define `symbol`, or link to one that does."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        paths = {line.split(maxsplit=5)[-1].rstrip("\n") for line in maps if " r-xp " in line}
    return {path for path in paths if _has(path, symbol)}


@functools.cache
def _has(path: str, symbol: str) -> bool:
    try:
        return hasattr(ctypes.CDLL(path, os.RTLD_NOLOAD | os.RTLD_LAZY), symbol)
    except OSError:
        return False
