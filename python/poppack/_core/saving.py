"""What all savers check before they start: their options, and the format that a name promises."""

import os
import re
from collections.abc import Mapping
from typing import Any, TypedDict

from .. import _native
from .._errors import ErrorCode, make_error
from .files import Base, Output
from .signing import PrivateKey
from .url import Url
from .writer import SaveOptions

_OTHER_FORMATS = ("safetensors", "gguf", "npy", "npz")


class BytesOptions(TypedDict, total=False):
    """The `SaveOptions` that apply when there is no file to commit."""

    compress: bool
    level: int
    threads: int
    base: Base
    private_key: PrivateKey | None


def require_known(options: Mapping[str, object], known: Any = SaveOptions) -> None:
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")


def other_format_of(file: Output) -> str | None:
    """Returns the format that the file's name ends in, if that is one that Poppack converts."""
    name: object = file.url if isinstance(file, Url) else file
    if not isinstance(name, str | os.PathLike):
        name = getattr(file, "name", None)
    if not isinstance(name, str | bytes | os.PathLike):
        return None
    text = os.fsdecode(name)
    if _native.is_url(os.fsencode(text)):
        text = re.split("[?#]", text.strip())[0]
    return next((one for one in _OTHER_FORMATS if text.lower().endswith(f".{one}")), None)


def check_poppack_save(file: Output, options: SaveOptions) -> None:
    require_known(options)
    if other := other_format_of(file):
        problem = f"this writes a Poppack file, which must not be named .{other}; name it .pop"
        raise make_error(ErrorCode.INVALID_ARGUMENT, problem)
