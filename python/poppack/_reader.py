"""Opening files, and finding their sections."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from . import _native
from ._errors import ErrorCode, make_error
from ._files import FileSource, Input, default_threads, native_input
from ._section import Section
from ._signing import Keys, native_keys
from ._values import Kind, TargetLike


def check_file_for_valid_executable(file: Input) -> int | None:
    """The program's hash, if `file` is whole and has an executable and one hash; otherwise None.

    It reads only the header and the footers, and so does not see damage in a payload.
    """
    source = native_input(file)
    found = _native.check_file(source)
    if isinstance(source, FileSource):
        source.rewind()
    return found


def verify(file: Input, *, trusted_keys: Keys | None = None) -> None:
    """Checks every byte, and raises Error at the first fault."""
    source = native_input(file)
    _native.verify(
        source, {"threads": default_threads(source), "trusted_keys": native_keys(trusted_keys)}
    )
    if isinstance(source, FileSource):
        source.rewind()


class Reader:
    """One or more files as a single set of sections. Threads may share it.

    A file is a path, a URL, the bytes of a file, or a binary file object from its present position.
    What a Reader returns outlives it. With `trusted_keys`, one of them must have signed each file.

    In a look-up, `program` means its sections or else those that serve every program, and `device`
    the variant that fits it best. Left out, each matches anything, provided that leaves no choice.
    """

    def __init__(
        self,
        file: "Input | list[Any] | tuple[Input, ...]",
        *,
        threads: int = 0,
        on_conflict: Literal["error", "first", "last"] = "error",
        preload: bool = False,
        direct_io: bool = False,
        allow_torn_tail: bool = False,
        skip_payload_verification: bool = False,
        trusted_keys: Keys | None = None,
    ) -> None:
        files = file if isinstance(file, list | tuple) else [file]
        sources = [native_input(one) for one in files]
        options = {
            "threads": threads or default_threads(*sources),
            "on_conflict": on_conflict,
            "preload": preload,
            "direct_io": direct_io,
            "allow_torn_tail": allow_torn_tail,
            "skip_payload_verification": skip_payload_verification,
            "trusted_keys": native_keys(trusted_keys),
        }
        self._handle: _native.Reader | None = _native.open_reader(sources, options)

    @classmethod
    def _around(cls, native: _native.Reader) -> Self:
        reader = cls.__new__(cls)
        reader._handle = native
        return reader

    @property
    def _native(self) -> _native.Reader:
        if self._handle is None:
            raise make_error(ErrorCode.INVALID_STATE, "the Reader is closed")
        return self._handle

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """A path's file is closed once its Sections are gone too. A file object stays open."""
        self._handle = None

    @property
    def attributes(self) -> dict[str, Any]:
        """Those of all the segments together."""
        return self._native.attributes()

    def read_executable_hash(self, program: str = "") -> int:
        """The hash of `program`, or by default the only hash there is."""
        return self._native.hash(program)

    def sections(self, kind: Kind | None = None) -> list[Section]:
        """All of them in file order, shadowed and conflicting ones too."""
        return [Section(one) for one in self._native.sections(kind)]

    def select(
        self, kind: Kind, *, program: str | None = None, device: TargetLike | None = None
    ) -> list[Section]:
        """What `find` gives for each name of `kind`, in file order."""
        return [Section(one) for one in self._native.select(kind, program, device)]

    def find(
        self, kind: Kind, name: str, *, program: str | None = None, device: TargetLike | None = None
    ) -> Section | None:
        found = self._native.find(kind, name, program, device)
        return Section(found) if found else None

    def executable(self, name: str = "", *, device: TargetLike | None = None) -> Section:
        """With no name, that of the only program that has one."""
        return Section(self._native.executable(name, device))

    def opaque(
        self, name: str, *, program: str | None = None, device: TargetLike | None = None
    ) -> Section:
        return Section(self._native.get("opaque", name, program, device))

    def tensor(
        self, name: str, *, program: str | None = None, device: TargetLike | None = None
    ) -> Section:
        return Section(self._native.get("tensor", name, program, device))

    def feed(
        self, name: str, *, program: str | None = None, device: TargetLike | None = None
    ) -> Section:
        return Section(self._native.get("feed", name, program, device))

    def load(self, sections: Iterable[Section]) -> list[memoryview]:
        """Many payloads in one parallel pass. Each is freed on its own; tied ones share memory."""
        loaded = self._native.load([section._native for section in sections], False)
        return [memoryview(memory) for memory in loaded]
