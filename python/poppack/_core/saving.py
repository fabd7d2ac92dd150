"""What all savers check before they start: their options, and the format that a name promises."""

from collections.abc import Mapping
from typing import Any

from .._errors import ErrorCode, make_error
from .files import FileSink, Output, listed_bases, native_output, other_format_of
from .options import SaveOptions, refuse, require_known
from .url import Url


def check_save_options(options: Mapping[str, Any]) -> None:
    require_known(options, SaveOptions)
    if not options.get("compress") and not listed_bases(options.get("base")):
        refuse(options, "without compress=True, a file cannot be saved with", "level")


def any_output(file: Output, options: Mapping[str, Any]) -> str | Url | FileSink:
    if isinstance(output := native_output(file), FileSink):
        refuse(options, "only a path or a URL can be saved with", "sync")
    return output


def poppack_output(file: Output, options: Mapping[str, Any]) -> str | Url | FileSink:
    """Like `any_output`, but refuses a name that promises another format."""
    if other := other_format_of(file):
        problem = f"this writes a Poppack file, which must not be named .{other}; name it .pop"
        raise make_error(ErrorCode.INVALID_ARGUMENT, problem)
    return any_output(file, options)


def check_poppack_save(file: Output, options: Mapping[str, Any]) -> str | Url | FileSink:
    """Returns `poppack_output`."""
    check_save_options(options)
    return poppack_output(file, options)
