"""Describes devices, and loads shared objects from sections."""

import ctypes
from typing import Any

from .. import _native
from .._values import Target
from .section import Section


def targets_of(device: str) -> list[Target]:
    """Returns what a device can run, best first.

    `device` is "host" for this CPU, or a name such as "sm_89", "gfx942:xnack-", "x86-64-v3" or
    "aarch64". With commas you can add terms to a device, as in "sm_90,+fp8", and join devices, as
    in "host,sm_89".
    """
    return _native.targets_of(device)


class Library:
    """Checks and loads a shared object from memory.

    That runs its constructors, so open a file that you do not trust with `trusted_keys`. The
    library is unloaded once this object and all its functions are gone.
    """

    def __init__(self, section: Section) -> None:
        self._native = _native.load_library(section._native)

    def address(self, name: str) -> int:
        """Returns a symbol's address. It is valid while the library is loaded."""
        return self._native.address(name)

    def function(self, name: str, result: Any, *arguments: Any) -> Any:
        """Returns a callable with these `ctypes` types. `result` may be None."""
        function: Any = ctypes.CFUNCTYPE(result, *arguments)(self.address(name))
        function.library = self
        return function
