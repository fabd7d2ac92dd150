"""Compiled programs and their weights in one file, loaded fast and checked byte for byte.

`poppack.numpy` and `poppack.torch` have the functions of safetensors' modules of those names.
"""

from ._cache import Cache, Entry
from ._errors import Error, ErrorCode, SafetensorError
from ._model import Model
from ._native import version as __version__
from ._reader import Reader, check_file_for_valid_executable, verify
from ._safe_open import safe_open
from ._section import Section
from ._signing import generate_key, sign_file
from ._values import Anchor, Float32, Metadata, ProgramFlow, Target, TensorInfo, Unsigned
from ._writer import SectionId, SectionWriter, Writer

__all__ = [
    "Anchor",
    "Cache",
    "Entry",
    "Error",
    "ErrorCode",
    "Float32",
    "Metadata",
    "Model",
    "ProgramFlow",
    "Reader",
    "SafetensorError",
    "Section",
    "SectionId",
    "SectionWriter",
    "Target",
    "TensorInfo",
    "Unsigned",
    "Writer",
    "__version__",
    "check_file_for_valid_executable",
    "generate_key",
    "safe_open",
    "sign_file",
    "verify",
]
