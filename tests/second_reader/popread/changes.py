"""Codec 3: a chunk stored as the words that differ from its window."""

import struct

from .errors import require
from .planes import read_planes

WORD_SIZES = (1, 2, 4, 8)
STEP_WITHOUT_CHANGE = 255

_COUNTS = struct.Struct("<III")


def decode_changes(body: bytes, window: bytes, decoded_size: int) -> bytes:
    require(len(window) == decoded_size, "a window of changes has another size than its chunk")
    if not body:
        return window
    require(len(body) >= _COUNTS.size, "a body of changes ends inside its counts")
    width, step_count, change_count = _COUNTS.unpack_from(body)
    require(width in WORD_SIZES, f"a word cannot have {width} bytes")
    require(decoded_size % width == 0, "a chunk of changes does not hold whole words")
    word_count = decoded_size // width
    require(step_count <= word_count, "a chunk has more steps than words")
    require(1 <= change_count <= step_count, "the number of changes is out of range")
    steps, *planes = read_planes(body[_COUNTS.size :], [step_count] + [change_count] * width)

    words = _changed_words(steps)
    require(len(words) == change_count, "the steps do not use just the changes that are stored")
    require(words[-1] < word_count, "a changed word lies outside its chunk")
    decoded = bytearray(window)
    for number, plane in enumerate(planes):
        for word, change in zip(words, plane, strict=True):
            decoded[word * width + number] ^= change
    return bytes(decoded)


def _changed_words(steps: bytes) -> list[int]:
    words = []
    word = 0
    for step in steps:
        word += step
        if step != STEP_WITHOUT_CHANGE:
            words.append(word)
            word += 1
    return words
