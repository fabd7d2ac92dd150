"""The library's errors as Python exceptions."""

import enum
import functools
from typing import Any


class ErrorCode(enum.IntEnum):
    """Why something failed. The numbers are those of the C++ library."""

    IO = 1
    NOT_POPPACK = 2
    TRUNCATED = 3
    CORRUPT = 4
    UNSUPPORTED = 5
    LIMIT_EXCEEDED = 6
    NOT_FOUND = 7
    AMBIGUOUS = 8
    CONFLICT = 9
    MISMATCH = 10
    INVALID_ARGUMENT = 11
    INVALID_STATE = 12
    OUT_OF_MEMORY = 13
    DRIVER = 14
    UNTRUSTED = 15


class Error(Exception):
    """What Poppack raises. After a failed system call it is also the fitting OSError."""

    __module__ = "poppack"
    code: ErrorCode

    def __reduce__(self) -> tuple[Any, ...]:
        return make_error, (self.code, str(self), getattr(self, "errno", 0))


# For code that was written for safetensors.
SafetensorError = Error


@functools.cache
def _error_and(builtin: Any) -> type[Error]:
    return type("Error", (Error, builtin), {"__module__": "poppack"})


def make_error(code: int, message: str, errno: int = 0) -> Error:
    if code == ErrorCode.OUT_OF_MEMORY:
        error = _error_and(MemoryError)(message)
    else:
        builtin: Any = type(OSError(errno, ""))
        error = _error_and(builtin)(message) if errno else Error(message)
    if isinstance(error, OSError):
        error.errno = errno
    error.code = ErrorCode(code)
    return error
