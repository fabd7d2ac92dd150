"""Saves what is left of a damaged file."""

import dataclasses

from .. import _native
from .._typing import Unpack
from .files import Input, Output, default_threads, native_bases, native_input, poppack_output
from .signing import Keys, native_keys
from .writer import SaveOptions, native_options


@dataclasses.dataclass(frozen=True)
class Recovery:
    """What `recover` returns."""

    sections_kept: int
    dropped: list[str]  # A message for each loss. Empty if nothing was lost.


def recover(
    file: Input, output: Output, *, trusted_keys: Keys | None = None, **options: Unpack[SaveOptions]
) -> Recovery:
    """Copies every intact section of a truncated or damaged file to `output`.

    If anything is lost, `output` cannot be `file`, and the result fails the quick check. With
    `trusted_keys`, only what a signature vouches for is copied. A delta needs its `base`.
    """
    source, bases = native_input(file), native_bases(options.get("base"))
    threads = options.get("threads") or default_threads(source, *bases)
    reading = {"trusted_keys": native_keys(trusted_keys), "base": bases, "threads": threads}
    writing = native_options({**options, "base": None})
    kept, dropped = _native.recover(source, reading, poppack_output(output), writing)
    return Recovery(kept, [loss.decode(errors="backslashreplace") for loss in dropped])
