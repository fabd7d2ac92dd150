import contextlib
from pathlib import Path

import pytest

import poppack


@contextlib.contextmanager
def fails(code, match=None):
    with pytest.raises(poppack.Error, match=match) as caught:
        yield
    assert caught.value.code == poppack.ErrorCode[code]


def damage(path, marker):
    """Changes the first byte of `marker` in the file."""
    data = bytearray(Path(path).read_bytes())
    data[data.index(marker)] ^= 1
    Path(path).write_bytes(data)
