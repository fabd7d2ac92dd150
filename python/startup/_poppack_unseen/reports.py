"""Counts a compile in the cache, unless an adapter has."""

import atexit
import contextlib
import contextvars
import os
import threading
from collections.abc import Iterator

_is_accounted = contextvars.ContextVar("is_accounted", default=False)
_lock = threading.RLock()


@contextlib.contextmanager
def accounted() -> Iterator[None]:
    """For the compiles on this thread that an adapter has counted as a miss, or has reported."""
    token = _is_accounted.set(True)
    try:
        yield
    finally:
        _is_accounted.reset(token)


def is_accounted() -> bool:
    return _is_accounted.get()


def report(compiler: str) -> None:
    with _lock:
        from poppack._adapters import store

        text = compiler.encode(errors="replace").decode()
        store.cache().report({"compiler": text}, f"no adapter caches this compile: {text}")


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


# Another thread's report must be finished before Python ends, and no other begun.
atexit.register(lambda: _lock.acquire())
os.register_at_fork(after_in_child=_renew_lock)
