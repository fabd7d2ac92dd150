"""Hands loaded arrays to JAX."""

from typing import Any

import jax
import numpy as np

from .._errors import ErrorCode, make_error


def to_jax(array: Any) -> Any:
    """JAX narrows 64-bit types by default. Rounding is its custom, but overflow is refused."""
    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    if dtype != array.dtype:
        with np.errstate(over="ignore"):
            narrow = array.astype(dtype)
        is_integer = array.dtype.kind in "iu"
        if np.any(narrow != array if is_integer else np.isinf(narrow) != np.isinf(array)):
            problem = f"a tensor has {array.dtype} values too large for {dtype}; set jax_enable_x64"
            raise make_error(ErrorCode.UNSUPPORTED, problem)
        array = narrow
    return jax.numpy.asarray(array)
