"""Keeps pickles loading that name a module which has since moved.

A pickle records the module that defined each class or function in it, such as `poppack._reader`.
"""

import sys

from ._core import cache, model, reader, safe_open, section, signing, writer


def register_old_module_names() -> None:
    moved = {
        "poppack._cache": cache,
        "poppack._model": model,
        "poppack._reader": reader,
        "poppack._safe_open": safe_open,
        "poppack._section": section,
        "poppack._signing": signing,
        "poppack._writer": writer,
    }
    sys.modules.update(moved)
