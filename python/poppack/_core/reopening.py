"""Lets an object that has a file open be pickled, as the arguments that open the file again."""

import os
from collections.abc import Callable
from typing import Any

from .. import _native
from .url import Url


def lasting(place: Any) -> Any:
    """Returns what names the same file or key from any working directory, or else None."""
    if isinstance(place, list | tuple):
        places = [lasting(one) for one in place]
        return None if None in places else places
    if isinstance(place, str | os.PathLike):
        name = os.fsdecode(place)
        if not name or _native.is_url(os.fsencode(name)) or name.startswith(("/", "~")):
            return name
        try:
            return os.path.join(os.getcwd(), name)
        except FileNotFoundError:
            return None
    return place if isinstance(place, Url) else None


def lasting_keys(keys: list[Any] | None) -> list[Any] | None:
    return keys and [key if isinstance(key, bytes) else lasting(key) or key for key in keys]


def refuse_secrets(places: list[Any]) -> None:
    for place in places:
        is_url = isinstance(place, str) and _native.is_url(os.fsencode(place))
        if is_url and _native.without_secrets(place) != place:
            raise TypeError(
                "a URL with a password or a query is not pickled; open it in each process"
            )


def reopen(kind: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return kind(*arguments, **options)
