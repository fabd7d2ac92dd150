"""Makes a delta from a whole file, and a whole file from a delta."""

from .. import _native
from .._typing import Unpack
from .files import Input, Output, native_bases, poppack_output
from .reader import Reader
from .signing import Keys
from .writer import SaveOptions, native_options


def make_delta(
    file: Input, output: Output, *, trusted_keys: Keys | None = None, **options: Unpack[SaveOptions]
) -> None:
    """Writes only how `file` differs from `base`. A signature of `file` holds for the delta too.

    If the base is itself a delta, pass a list of it and all the earlier files, oldest first.
    """
    if not (bases := native_bases(options.get("base"))):
        raise ValueError("a delta needs a base")
    writing = native_options({"compress": True, **options, "base": bases})
    with Reader(file, base=bases, trusted_keys=trusted_keys) as reader:
        _native.repack(reader._native, poppack_output(output), writing)


def apply_delta(
    delta: Input,
    output: Output,
    *,
    trusted_keys: Keys | None = None,
    **options: Unpack[SaveOptions],
) -> None:
    """Writes the whole file that `delta` and its `base` stand for. `output` may be the base."""
    writing = native_options({**options, "base": None})
    with Reader(delta, base=options.get("base"), trusted_keys=trusted_keys) as reader:
        _native.repack(reader._native, poppack_output(output), writing)
