"""`safe_open`, which reads tensors on demand as the safetensors function of that name does."""

import functools
import os
from collections.abc import Callable
from typing import Any, Literal, cast

from .. import _native
from .._errors import Error, ErrorCode, make_error
from .._tensors.dtypes import safetensors_name
from .._tensors.frameworks import Framework, numpy_framework, torch_framework
from .._tensors.shapes import array_info
from .._typing import Self
from .files import Base, Input, is_file_object, listed_bases, native_input
from .reader import Reader
from .reopening import lasting, lasting_keys, refuse_secrets, reopen
from .safetensors_file import SafetensorsReader
from .signing import Keys, native_keys, requires_signatures
from .tensor_files import METADATA_ATTRIBUTE, load_tensors
from .url import Url

# The PyTorch device types that are filled through a staging buffer, to save host memory.
_STAGED_DEVICES = {"cuda"}
_JAX = ("flax", "jax")


def _framework_and_device(framework: str, device: Any) -> tuple[Framework, Any]:
    """Checks these arguments of `safe_open`. The device is a torch.device, or None for NumPy."""
    if framework in ("pt", "torch", "pytorch"):
        import torch

        return torch_framework(), torch.device("cpu" if device is None else device)
    if framework not in ("np", "numpy", *_JAX):
        problem = f"framework is 'numpy' or 'pt', or 'flax', not {framework!r}"
    elif device not in ("cpu", None):
        problem = f"{'JAX' if framework in _JAX else 'NumPy'} has no device {device!r}"
    else:
        return numpy_framework(), None
    raise make_error(ErrorCode.INVALID_ARGUMENT, problem)


class TensorSlice:
    """A tensor that is still in its file. Index it to read only the part that you need."""

    def __init__(
        self,
        section: _native.Section,
        framework: Framework,
        to_device: Callable[[Any], Any],
        mapped: bool = False,
    ) -> None:
        self._mapped = mapped and section.is_contiguous()
        self._section = section
        self._framework = framework
        self._to_device = to_device

    def get_shape(self) -> list[int]:
        return list(array_info(self._section).shape)

    def get_dtype(self) -> str:
        """Returns the name that safetensors has for the element type, such as "F32"."""
        return safetensors_name(self._section.info().dtype)

    def __getitem__(self, index: object) -> Any:
        from .._tensors.slices import read_slice

        try:
            part = read_slice(self._framework, self._section, index, self._mapped)
        except Error:
            raise
        except (IndexError, TypeError, ValueError) as error:
            also = next(
                one for one in (IndexError, TypeError, ValueError) if isinstance(error, one)
            )
            problem = f"tensor {self._section.name()!r}: {error}"
            raise make_error(ErrorCode.INVALID_ARGUMENT, problem, also=also) from None
        return self._to_device(part)


def _open(file: Input, options: dict[str, Any]) -> Reader:
    source = native_input(file)  # Once, since a file object may be a pipe.
    try:
        return Reader(cast(Any, source), **options)
    except Error as error:
        if (
            error.code != ErrorCode.NOT_POPPACK
            or (found := _native.open_safetensors(source)) is None
        ):
            raise
        if requires_signatures(options["trusted_keys"]):
            problem = f"{error}; such a file has no signature, so trusted keys refuse it"
            raise make_error(ErrorCode.UNTRUSTED, problem) from None
    return Reader._from_native(cast(Any, SafetensorsReader(found)))


def _may_map(file: Input, backend: str) -> bool:
    is_url = isinstance(file, Url) or (isinstance(file, str) and _native.is_url(os.fsencode(file)))
    return backend == "mmap" and not is_file_object(file) and not is_url


class safe_open:
    """Opens a file, and reads each tensor only when you ask for it.

    `framework` is "numpy" for NumPy arrays, "pt" for PyTorch tensors on `device`, or "flax".

    `backend` says how a path is read. "pread" reads into new memory, "mmap" maps tensors and slices
    copy-on-write if one call asks for 1 MiB or more, and "direct" reads past the page cache. With
    `trusted_keys`, one of those public keys must have signed the file, and nothing is mapped.

    `program` chooses that program's tensors, with those that all programs share. `on_conflict` says
    which counts if an append gave a name a new value. `base` is the file that a delta was made
    against, or for a chain of deltas a list of all the earlier files.

    It also reads safetensors files. They have no checksums, so their bytes are not checked, and
    `trusted_keys` refuses them. If `filename` is a path or a URL, this object can be pickled.
    """

    def __init__(
        self,
        filename: Input,
        framework: str,
        device: Any = "cpu",
        *,
        backend: str = "pread",
        trusted_keys: Keys | None = None,
        program: str | None = None,
        on_conflict: Literal["error", "first", "last"] = "error",
        base: Base = None,
    ) -> None:
        self._framework, self._device = _framework_and_device(framework, device)
        if backend not in ("pread", "mmap", "direct"):
            problem = f"backend is 'pread', 'mmap' or 'direct', not {backend!r}"
            raise make_error(ErrorCode.INVALID_ARGUMENT, problem)
        keys = native_keys(trusted_keys)
        options: dict[str, Any] = {"trusted_keys": keys, "on_conflict": on_conflict}
        self._reader = _open(filename, {**options, "direct_io": backend == "direct", "base": base})
        self._mapped = _may_map(filename, backend)
        self._program, self._is_jax = program, framework in _JAX
        options.update(backend=backend, program=program, trusted_keys=lasting_keys(keys))
        options["base"] = lasting(listed_bases(base))
        self._reopening = (lasting(filename), framework, device), options

    def __reduce__(self) -> tuple[Any, ...]:
        (file, *_), bases = self._reopening[0], self._reopening[1]["base"]
        if file is None or bases is None or self._reader._handle is None:
            raise TypeError("only an open safe_open of a path or a URL can be pickled")
        refuse_secrets([file, *bases])
        return reopen, (type(self), *self._reopening), self._reader._native.fingerprint()

    def __setstate__(self, fingerprint: str) -> None:
        self._reader.__setstate__(fingerprint)

    def _sections(self) -> list[_native.Section]:
        return self._reader._native.select("tensor", self._program, None)

    def _load(self, sections: list[_native.Section]) -> list[Any]:
        if self._device is not None and self._device.type in _STAGED_DEVICES:
            from .._tensors.staging import load_onto

            return load_onto(self._device, sections)
        return self._reader._native.load(sections, self._mapped)

    def _to_device(self, tensor: Any) -> Any:
        if self._is_jax:
            from .._tensors.jax_arrays import to_jax

            return to_jax(tensor)
        return tensor if self._device is None else tensor.to(self._device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._reader.close()

    @property
    def signed_by(self) -> list[str]:
        """As `Reader.signed_by`."""
        return self._reader.signed_by

    def keys(self) -> list[str]:
        """Returns the names of the tensors, sorted."""
        return sorted(self.offset_keys())

    def offset_keys(self) -> list[str]:
        """Returns the names of the tensors in file order."""
        return list(self._names)

    @functools.cached_property
    def _names(self) -> list[str]:
        # Cached, because callers often test `name in file.keys()` for each tensor.
        return [section.name() for section in self._sections()]

    def metadata(self) -> dict[str, str] | None:
        """Returns the `metadata` that the file was saved with, or None if there was none."""
        return self._reader.attributes.get(METADATA_ATTRIBUTE)

    def get_tensor(self, name: str) -> Any:
        """Loads one tensor. Each call returns new memory."""
        return self._get([name])[name]

    def get_tensors(self) -> dict[str, Any]:
        """Loads all tensors in one parallel pass. Tied tensors share their memory."""
        return self._get(None)

    def _get(self, names: list[str] | None) -> dict[str, Any]:
        tensors = load_tensors(self._framework, self._reader, self._load, names, self._program)
        distinct = {id(tensor): tensor for tensor in tensors.values()}
        moved = {identity: self._to_device(tensor) for identity, tensor in distinct.items()}
        return {name: moved[id(tensor)] for name, tensor in tensors.items()}

    def get_slice(self, name: str) -> TensorSlice:
        """Returns an object that you can index to read part of a tensor."""
        section = self._reader.tensor(name, program=self._program)._native
        return TensorSlice(section, self._framework, self._to_device, self._mapped)
