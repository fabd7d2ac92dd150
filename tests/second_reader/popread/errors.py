"""The specification's errors."""


class PoppackError(Exception):
    """A file is refused. The message gives the cause, and `name` the specification's word."""

    name: str


class NotPoppackError(PoppackError):
    name = "not_poppack"


class TruncatedError(PoppackError):
    name = "truncated"


class UnsupportedError(PoppackError):
    name = "unsupported"


class LimitExceededError(PoppackError):
    name = "limit_exceeded"


class CorruptError(PoppackError):
    name = "corrupt"


def require(holds: bool, cause: str) -> None:
    """Enforces a MUST that has no more specific error."""
    if not holds:
        raise CorruptError(cause)
