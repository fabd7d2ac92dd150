"""Caches runs of GCC, Clang and nvcc, for the adapters whose frameworks start them."""

from .caching import build, compiler_key
from .files import digests, replace_file

__all__ = ["build", "compiler_key", "digests", "replace_file"]
