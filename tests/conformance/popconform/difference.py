"""Says where an answer first differs from what is right."""

import contextlib
import json
import os
from collections.abc import Iterator
from itertools import zip_longest

from .values import from_canonical

_ABSENT = object()
_WIDTH = 72


def brief(value: object, width: int = _WIDTH) -> str:
    if value is _ABSENT:
        return "nothing"
    # Piece by piece, since all of it may be huge or nested too deeply.
    text = ""
    for piece in json.JSONEncoder().iterencode(value):
        text += piece
        if len(text) > width:
            return text[:width] + "..."
    return text


def _step(key: str) -> str:
    is_plain = key.isascii() and key.isidentifier() and len(key) <= _WIDTH
    return f".{key}" if is_plain else f"[{brief(key)}]"


def _differences(got: object, right: object, path: str) -> Iterator[str]:
    if isinstance(got, dict) and isinstance(right, dict):
        for key in right | got:
            pair = got.get(key, _ABSENT), right.get(key, _ABSENT)
            yield from _differences(*pair, path + _step(key))
    elif isinstance(got, list) and isinstance(right, list):
        for number, pair in enumerate(zip_longest(got, right, fillvalue=_ABSENT)):
            yield from _differences(*pair, f"{path}[{number}]")
    # To Python, true equals 1.
    elif got != right or isinstance(got, bool) != isinstance(right, bool):
        if isinstance(got, str) and isinstance(right, str):
            if path.endswith((".descriptor", ".attributes")):
                with contextlib.suppress(ValueError, RecursionError):
                    pair = (from_canonical(bytes.fromhex(one)) for one in (got, right))
                    yield from _differences(*pair, path)
            same = len(os.path.commonprefix([got, right]))
            if max(len(got), len(right)) > _WIDTH - 2 and same > _WIDTH // 2:
                # An even number, so that hex digits keep their pairs.
                start = (same - _WIDTH // 3) // 2 * 2
                path, got, right = f"{path}, from character {start}", got[start:], right[start:]
        yield f"{path.removeprefix('.')}: got {brief(got)}, expected {brief(right)}"


def first_difference(answer: dict, rights: list[dict]) -> str | None:
    """None if the answer is one of those that are right."""
    answer = {key: value for key, value in answer.items() if key != "message"}
    differences = [next(_differences(answer, right, ""), None) for right in rights]
    if None in differences:
        return None
    # Compare a failure with the failures that are right, and a result with the results.
    for right, difference in zip(rights, differences, strict=True):
        if answer.get("error") == right.get("error"):
            return difference
    expected = (brief(right["error"]) if "error" in right else "no error" for right in rights)
    got = brief(answer["error"]) if "error" in answer else "no error"
    return f"error: got {got}, expected {' or '.join(dict.fromkeys(expected))}"
