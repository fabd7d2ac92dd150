"""What all savers check before they start: their options, and the format that a name promises."""

from typing import TypedDict

from .files import Base, Output, poppack_output
from .signing import PrivateKey
from .writer import SaveOptions, require_known


class BytesOptions(TypedDict, total=False):
    """The `SaveOptions` that apply when there is no file to commit."""

    compress: bool
    level: int
    threads: int
    base: Base
    private_key: PrivateKey | None


def check_poppack_save(file: Output, options: SaveOptions) -> None:
    require_known(options)
    poppack_output(file)
