"""The compile cache."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from . import _native
from ._files import Path
from ._reader import Reader
from ._signing import Keys, native_keys
from ._values import Attributes
from ._writer import Writer

if TYPE_CHECKING:
    from ._files import Buffer


def _milliseconds(seconds: float | None) -> int | None:
    return None if seconds is None else round(min(seconds * 1000, 2**32 - 1))


class Entry:
    """A compile's result, checked and in memory."""

    def __init__(self, native: _native.Entry) -> None:
        self._native = native

    @property
    def binary(self) -> memoryview:
        """The bytes of its one executable."""
        return memoryview(self._native.binary())

    @property
    def reader(self) -> Reader:
        return Reader._around(self._native.reader())

    @property
    def was_hit(self) -> bool:
        return self._native.was_hit()


class Cache:
    """Compiles each key once among all threads and processes, and never fails the job.

    A key maps names to None, bool, int, float, str, bytes, and lists and maps of them; types count.
    What is left unset comes from the POPPACK_CACHE_* variables. Trouble with storage is a miss, and
    a warning to the logger "poppack".

    `remote` is the URL of a tier that machines share. With `trusted_keys` or `signing_key`, an
    entry needs a signature, except in the directory of a cache that has no key to sign with.
    """

    def __init__(
        self,
        directory: Path | None = None,
        *,
        version: str = "",
        search_path: Iterable[Path] = (),
        max_bytes: int | None = None,
        max_entries: int | None = None,
        read_only: bool = False,
        disabled: bool = False,
        lock_timeout: float = 600,
        remote: str = "",
        remote_read_only: bool = False,
        remote_timeout: float | None = None,
        trusted_keys: Keys | None = None,
        signing_key: Path | None = None,
    ) -> None:
        if isinstance(search_path, str):
            raise TypeError("search_path is a list of paths, not one string")
        if isinstance(signing_key, bytes):
            raise TypeError("signing_key is the path of a key, not its bytes")
        self._native = _native.open_cache(
            {
                "directory": directory,
                "version": version,
                "search_path": list(search_path),
                "max_bytes": max_bytes,
                "max_entries": max_entries,
                "read_only": read_only,
                "disabled": disabled,
                "lock_timeout_ms": _milliseconds(lock_timeout),
                "remote": remote,
                "remote_read_only": remote_read_only,
                "remote_timeout_ms": _milliseconds(remote_timeout),
                "trusted_keys": native_keys(trusted_keys),
                "signing_key": signing_key,
            }
        )

    def get_or_compile(self, key: Attributes, compile: "Callable[[], Buffer]") -> Entry:
        """The entry for `key`, made of the bytes that `compile` returns if there is none."""
        return Entry(self._native.get_or_compile(key, compile, False))

    def get_or_write(self, key: Attributes, write: Callable[[Writer], object]) -> Entry:
        """The same for an entry of any sections. `write` adds them, and leaves the Writer open."""
        return Entry(self._native.get_or_compile(key, lambda out: write(Writer._around(out)), True))

    def get(self, key: Attributes) -> Entry | None:
        found = self._native.get(key)
        return Entry(found) if found else None

    def put(self, key: Attributes, binary: "Buffer") -> bool:
        """Stores an entry unless there is one. Whether the directory took it."""
        return self._native.put(key, lambda: binary, False)

    def replace(self, key: Attributes, binary: "Buffer") -> bool:
        return self._native.replace(key, lambda: binary, False)
