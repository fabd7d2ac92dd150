"""Converts between the bytes of a section and NumPy arrays or PyTorch tensors.

This package must not import `_core`, so it works on the extension's `_native.Section` rather than
on `poppack.Section`.
"""
