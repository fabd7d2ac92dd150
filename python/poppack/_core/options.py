"""The options of every saver and every loader, and what the extension is given for them."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from .._errors import ErrorCode, make_error
from .encryption import Identities, Recipients, native_identity, native_recipients
from .files import Base, FileSource, listed_bases, native_bases
from .reopening import lasting, lasting_keys
from .signing import Keys, PrivateKey, native_keys, native_private_key


class SaveOptions(TypedDict, total=False):
    """Every saver takes these.

    - `compress`: Whether to compress with zstd. By default, new sections are not compressed, and
      copied sections stay as they are. "cross" also stores payloads as their differences from
      similar ones, which suits a library of kernels.
    - `level`: The zstd level, from 1 to 22, with `compress`. The default is 3, or 9 for "cross".
    - `threads`: The most threads to use. By default, the library chooses.
    - `atomic`: Pass False to write straight to the path where a rename cannot work, as on an S3
      mount. A failed save then loses the old file.
    - `sync`: Whether to wait for the disk. By default, a save waits if it replaces a file.
    - `base`: Write a delta against this file. For a chain, list the earlier files, oldest first.
    - `private_key`: Sign with this key: a PEM file's path or bytes, or a `Signer`.
    - `encrypt_to`: Encrypt to these, each a public key "age1..." or a `KeyService`.
    - `identity`: Opens an encrypted `base`.
    - `decrypt`: Write a plain file although the input or `base` is encrypted.
    """

    compress: bool | Literal["cross"] | None
    level: int
    threads: int
    atomic: bool
    sync: bool | None
    base: Base
    private_key: PrivateKey | None
    encrypt_to: Recipients | None
    identity: Identities | None
    decrypt: bool


class LoadOptions(TypedDict, total=False):
    """Every loader takes these.

    - `trusted_keys`: Require a signature by one of these public keys, each a PEM file's path or
      bytes. The default is `POPPACK_TRUSTED_KEYS`.
    - `allow_unsigned`: Ignore `POPPACK_TRUSTED_KEYS`.
    - `assume_immutable`: With trusted keys, check and then map what would otherwise be copied. Set
      it only if nobody else can change the file.
    - `identity`: Open an encrypted file with these, each a key file's path or bytes, or a
      `KeyService`. The default is `POPPACK_IDENTITY`.
    - `base`: The file that a delta was made against, or a list of them for a chain.
    - `backend`: The default, "pread", reads into new memory. Where they can, "mmap" maps large
      loads copy-on-write, and "direct" bypasses the page cache.
    - `threads`: The most threads to use.
    - `program`: Take this program's sections, and those that all programs share.
    - `on_conflict`: Take the "first" or "last" section if a name was appended again. The default is
      "error".
    - `allow_torn_tail`: Accept a file whose last append was cut short, without that append.
    """

    trusted_keys: Keys | None
    allow_unsigned: bool
    assume_immutable: bool
    identity: Identities | None
    base: Base
    backend: Literal["pread", "mmap", "direct"]
    threads: int
    program: str | None
    on_conflict: Literal["error", "first", "last"]
    allow_torn_tail: bool


class CopyOptions(LoadOptions, SaveOptions, total=False):
    """A call that loads and saves takes the `LoadOptions` and the `SaveOptions`.

    `base` is the input's base. It makes the output a delta only in `make_delta`.
    """


# Names for `refuse`, each for one value of `backend`.
MMAP, DIRECT = "backend='mmap'", "backend='direct'"
_ASKS_FOR_NOTHING: dict[str, object] = {
    "compress": False,
    "atomic": True,
    "sync": False,
    "decrypt": False,
    "on_conflict": "error",
    "allow_torn_tail": False,
    "assume_immutable": False,
}


def require_known(options: Mapping[str, object], known: Any) -> None:
    """`known` is a TypedDict."""
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")


def only(options: Mapping[str, object], known: Any) -> Any:
    """Returns the options that the TypedDict `known` has."""
    return {name: value for name, value in options.items() if name in known.__annotations__}


def refuse(options: Mapping[str, Any], refusal: str, *names: str) -> None:
    """Raises if one of these options asks for something. The message starts with `refusal`."""

    if MMAP in names:  # What cannot map has no use for it either.
        names = *names, "assume_immutable"

    def asks(name: str) -> bool:
        if name in (MMAP, DIRECT):
            return name == f"backend={options.get('backend')!r}"
        if name == "base":
            return bool(listed_bases(options.get(name)))
        return options.get(name) not in (None, _ASKS_FOR_NOTHING.get(name))

    if refused := list(filter(asks, names)):
        raise make_error(ErrorCode.INVALID_ARGUMENT, f"{refusal} {' or '.join(refused)}")


def for_saving(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **options,
        "base": native_bases(options.get("base")),
        "private_key": native_private_key(options.get("private_key")),
        "encrypt_to": native_recipients(options.get("encrypt_to")),
        "identity": native_identity(options.get("identity")),
    }


def for_loading(options: Mapping[str, Any], *sources: object) -> dict[str, Any]:
    """`sources` are the files to load, as `native_input` gives them."""
    if (backend := options.get("backend", "pread")) not in ("pread", "mmap", "direct"):
        problem = f"backend is 'pread', 'mmap' or 'direct', not {backend!r}"
        raise make_error(ErrorCode.INVALID_ARGUMENT, problem)
    if sources and all(isinstance(one, memoryview) for one in sources):
        refuse(options, "bytes cannot be loaded with", DIRECT)
    bases = native_bases(options.get("base"))
    # Several threads would seek backwards, and a zip or gzip file then decompresses from its start.
    has_file_object = any(isinstance(one, FileSource) for one in (*sources, *bases))
    return {
        **options,
        "base": bases,
        "trusted_keys": native_keys(options.get("trusted_keys")),
        "identity": native_identity(options.get("identity")),
        "threads": options.get("threads") or int(has_file_object),
        "direct_io": options.get("direct_io") or backend == "direct",
    }


def for_reopening(options: Mapping[str, Any], native: Mapping[str, Any]) -> Any:
    """Returns `options` for any working directory. `native` is what `for_loading` gave for them.

    `base` is None if one of the bases cannot be opened again.
    """
    keys, bases = lasting_keys(native["trusted_keys"]), lasting(native["base"])
    return {
        **options,
        "trusted_keys": keys,
        "base": bases,
        "identity": lasting_keys(native["identity"]),
    }
