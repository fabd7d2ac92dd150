import collections
import struct

import numpy as np
import pytest
import torch

needs_gpu = pytest.mark.gpu


def assert_same(got, expected):
    """The types, the order and the bits are equal, all the way down."""
    assert type(got) is type(expected)
    if isinstance(expected, torch.Tensor):
        for attribute in ("dtype", "shape", "requires_grad", "device"):
            assert getattr(got, attribute) == getattr(expected, attribute)
        assert got.stride() == expected.stride()
        assert torch.equal(got, expected)
    elif isinstance(expected, np.ndarray | np.generic):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        assert got.tobytes() == expected.tobytes()
    elif isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()))
        for attribute in ("_metadata", "default_factory"):
            assert_same(getattr(got, attribute, None), getattr(expected, attribute, None))
    elif isinstance(expected, list | tuple | collections.deque):
        assert getattr(got, "maxlen", None) == getattr(expected, "maxlen", None)
        for one, other in zip(got, expected, strict=True):
            assert_same(one, other)
    elif isinstance(expected, float):
        assert struct.pack("d", got) == struct.pack("d", expected)
    else:
        assert got == expected
