"""Tells PyTorch's own code, which its keys cover, from foreign code, which they do not."""

import inspect
from types import FunctionType
from typing import Any

from .foreign import Framework, name, parts

__all__ = ["among", "is_foreign", "name", "parts", "patches"]


class _PyTorch(Framework):
    def is_own(self, value: Any) -> bool:
        return super().is_own(value) and not _tunes_foreign_code(value)


def _tunes_foreign_code(value: Any) -> bool:
    """Whether it is a lowering that `register_custom_op_autotuning` has made."""
    return (
        type(value) is FunctionType
        and value.__globals__.get("__name__") == "torch._inductor.kernel.custom_op"
        and value.__code__.co_filename == value.__globals__["__file__"]
        and bool(value.__code__.co_flags & inspect.CO_NESTED)
    )


_PYTORCH = _PyTorch("torch", "functorch", "numpy", "optree", "sympy", "torchgen", "triton")
among, is_foreign, patches = _PYTORCH.among, _PYTORCH.is_foreign, _PYTORCH.patches
