"""Writes docs/python-reference.md from the Python package's signatures and docstrings.

It reads the source, so it needs neither the extension nor any framework.
"""

import ast
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

TOP = Path(__file__).resolve().parents[1]
PAGE = TOP / "docs/python-reference.md"
_PACKAGE = TOP / "python/poppack"
_INTRODUCTION = """\
# Python reference

`tools/python_reference.py` makes this page from the docstrings, and `help()` shows them in full.

An unknown option raises `TypeError`. An option that cannot apply to a call or a format raises
`INVALID_ARGUMENT`.
"""
# The sets of keyword arguments, and their files. These are shown in full.
_KEYWORDS = {
    "SaveOptions": "options",
    "LoadOptions": "options",
    "CopyOptions": "options",
    "ReaderOptions": "reader",
    "WriterOptions": "writer",
    "Fields": "writer",
}
_Definition = ast.FunctionDef | ast.ClassDef


class Entry(NamedTuple):
    module: str
    name: str  # Such as "Reader.find".
    signature: str
    docstring: str
    members: tuple[str, ...] = ()


@functools.cache
def _statements(file: Path) -> list[ast.stmt]:
    return ast.parse(file.read_text()).body


def _find(file: Path, name: str) -> _Definition | None:
    """Follows imports to a definition. A name that is only assigned has none."""
    for node in _statements(file):
        if isinstance(node, _Definition) and node.name == name:
            return node
        if isinstance(node, ast.ImportFrom) and node.level and node.module:
            source = file.parents[node.level - 1] / f"{node.module.replace('.', '/')}.py"
            if any(one.name == name and not one.asname for one in node.names):
                return _find(source, name)
    return None


def _parameters(function: ast.FunctionDef, is_method: bool) -> str:
    given = function.args
    plain = [*given.posonlyargs, *given.args]
    defaults = [*[None] * (len(plain) - len(given.defaults)), *given.defaults, *given.kw_defaults]
    parts = [
        one.arg if default is None else f"{one.arg}={ast.unparse(default)}"
        for one, default in zip([*plain, *given.kwonlyargs], defaults, strict=True)
    ]
    if given.vararg or given.kwonlyargs:
        parts.insert(len(plain), f"*{given.vararg.arg if given.vararg else ''}")
    if rest := given.kwarg:
        unpacked = rest.annotation.slice if isinstance(rest.annotation, ast.Subscript) else None
        parts.append(f"**{ast.unparse(unpacked) if unpacked else rest.arg}")
    return f"({', '.join(parts[1:] if is_method else parts)})"


def _constructor(node: ast.ClassDef) -> str:
    """Empty for a class that users do not make with arguments of its own."""
    for one in node.body:
        if isinstance(one, ast.FunctionDef) and one.name == "__init__":
            return "" if "_native." in ast.unparse(one.args) else _parameters(one, is_method=True)
    if not node.decorator_list:
        return ""
    fields = [ast.unparse(one.target) for one in node.body if isinstance(one, ast.AnnAssign)]
    marker = ["_"] * ("kw_only=True" in ast.unparse(node.decorator_list[0]))
    return f"({', '.join('*' if name == '_' else name for name in [*marker, *fields])})"


def _members(node: ast.ClassDef) -> tuple[str, ...]:
    """The values of an enum, or the attributes that a class declares, unless it is a dataclass."""
    targets: list[ast.expr] = [one.target for one in node.body if isinstance(one, ast.AnnAssign)]
    targets += [one.targets[0] for one in node.body if isinstance(one, ast.Assign)]
    names = () if node.decorator_list else map(ast.unparse, targets)
    return tuple(name for name in names if not name.startswith("_"))


def _entries_of(module: str, node: _Definition) -> Iterator[Entry]:
    text = ast.get_docstring(node) or ""
    if isinstance(node, ast.FunctionDef):
        yield Entry(module, node.name, _parameters(node, is_method=False), text)
        return
    yield Entry(module, node.name, _constructor(node), text, _members(node))
    if any(ast.unparse(base).startswith("storage.") for base in node.bases):
        return  # Its methods are PyTorch's, and only PyTorch calls them.
    for one in node.body:
        if isinstance(one, ast.FunctionDef) and not one.name.startswith(("_", "native_")):
            is_property = any("property" in ast.unparse(mark) for mark in one.decorator_list)
            signature = "" if is_property else _parameters(one, is_method=True)
            yield Entry(module, f"{node.name}.{one.name}", signature, ast.get_docstring(one) or "")


def entries() -> Iterator[Entry]:
    """Yields each public function, class and method once, under the first module that has it."""
    modules = {
        ".".join(["poppack", *file.relative_to(_PACKAGE).with_suffix("").parts]): file
        for file in _PACKAGE.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__"): file for name, file in modules.items()}
    seen: set[ast.AST] = set()
    for module in sorted(name for name in modules if "._" not in name):
        (names,) = [
            ast.literal_eval(node.value)
            for node in _statements(modules[module])
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
        ]
        for name in names:
            if (found := _find(modules[module], name)) and found not in seen:
                seen.add(found)
                yield from _entries_of(module, found)


def page() -> str:
    lines = [_INTRODUCTION]
    for name, file in _KEYWORDS.items():
        found = _find(_PACKAGE / f"_core/{file}.py", name)
        lines += [f"## {name}\n", f"{found and ast.get_docstring(found)}\n"]
    listed = [entry for entry in entries() if entry.name not in _KEYWORDS]
    for module in dict.fromkeys(entry.module for entry in listed):
        lines.append(f"## {module}\n")
        for entry in listed:
            if entry.module == module:
                owner, _, name = entry.name.rpartition(".")
                sentence = " ".join(re.split(r"(?<=\.)\s", entry.docstring)[0].split())
                if entry.members:
                    sentence += f" It has {', '.join(f'`{one}`' for one in entry.members)}."
                lines.append(f"{'  ' if owner else ''}- `{name}{entry.signature}`: {sentence}")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
