"""The classes and functions that read, write, sign and cache files. It may import `_tensors`."""
