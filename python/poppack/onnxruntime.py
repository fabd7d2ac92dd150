"""Runs ONNX models from Poppack files, with ONNX Runtime 1.24 or later.

`poppack.import_file` makes such a file from a model and its external data.
"""

from ._onnx.compiling import add_variant
from ._onnx.session import InferenceSession
from ._onnx.session_options import SessionOptions

__all__ = ["InferenceSession", "SessionOptions", "add_variant"]
