"""Makes a delta from a whole file, and a whole file from a delta."""

from .. import _native
from .files import Base, Input, Output, native_bases, native_output
from .reader import Reader
from .signing import Keys


def make_delta(file: Input, output: Output, *, base: Base, level: int = 3) -> None:
    """Writes only how `file` differs from `base`. A signature of `file` holds for the delta too.

    If the base is itself a delta, pass a list of it and all the earlier files, oldest first.
    """
    if not (bases := native_bases(base)):
        raise ValueError("a delta needs a base")
    with Reader(file, base=bases) as reader:
        options = {"compress": True, "level": level, "base": bases}
        _native.repack(reader._native, native_output(output), options)


def apply_delta(
    delta: Input,
    output: Output,
    *,
    base: Base,
    compress: bool = False,
    trusted_keys: Keys | None = None,
) -> None:
    """Writes the whole file that `delta` stands for. `output` may be the path of the base."""
    with Reader(delta, base=base, trusted_keys=trusted_keys) as reader:
        _native.repack(reader._native, native_output(output), {"compress": compress})
