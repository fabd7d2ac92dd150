"""Prepares the options of a save that is written after its call has returned."""

import io
import os

from .._core.encryption import KeyService, native_identity, native_recipients
from .._core.files import listed_bases
from .._core.options import SaveOptions
from .._core.reopening import lasting, lasting_keys
from .._core.saving import check_save_options
from .._core.writer import Writer


def for_later(options: SaveOptions) -> SaveOptions:
    """Raises now for a bad option or key. The result holds in any working directory."""
    check_save_options(options)
    result = options.copy()
    # A base may be the result of a save that is still pending, so it is not opened.
    bases = listed_bases(result.pop("base", None))
    recipients = result["encrypt_to"] = native_recipients(options.get("encrypt_to"))
    result["identity"] = lasting_keys(native_identity(options.get("identity")))
    # A service is asked only for a file that is really written.
    local = [one for one in recipients or () if not isinstance(one, KeyService)]
    trial: SaveOptions = {**result, "sync": None, "encrypt_to": local or None}
    if bases or recipients:
        trial["identity"] = None
    Writer(io.BytesIO(), **trial).abandon()
    if bases:
        result["base"] = [lasting(one) or one for one in bases]
    if isinstance(key := result.get("private_key"), str | os.PathLike):
        result["private_key"] = lasting(key) or os.fsdecode(key)
    return result
