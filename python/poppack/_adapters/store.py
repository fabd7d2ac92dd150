"""The one cache that all the adapters use."""

import functools
import logging
from typing import Any

from .. import _native
from .._core.cache import Cache, Claim, Entry
from .._errors import Error


@functools.cache
def cache() -> Cache:
    try:
        trusts = _native.switch_variable("POPPACK_FRAMEWORKS_TRUST_REMOTE")
    except Error as error:  # A slip in a variable must not stop a compile.
        logging.getLogger("poppack").warning("poppack: %s", error)
        trusts = False
    return Cache(trust_remote=bool(trusts))


class Compile:
    """One call of a framework's compiler, in which it asks for an entry and later gives one."""

    def __init__(self, may_wait: bool = True) -> None:
        """Ranks that talk to each other while they compile must not wait for each other."""
        self._may_wait = may_wait
        self._claim: Claim | None = None
        self._claimed_key: dict[str, Any] | None = None
        self.has_looked = self.has_missed = False

    def get(self, key: dict[str, Any]) -> Entry | None:
        self.release()
        if self._may_wait:
            self._claim, self._claimed_key = cache().claim(key), key
        entry = self._claim.entry if self._claim else cache().get(key)
        self.has_looked, self.has_missed = True, entry is None
        return entry

    def put(self, key: dict[str, Any], content: Any) -> None:
        if self._claim is not None and key == self._claimed_key:
            self._claim.put(content)
        else:
            cache().replace(key, content)
        self.release()

    def release(self) -> None:
        if self._claim is not None:
            self._claim.release()
        self._claim = None
