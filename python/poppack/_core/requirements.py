"""What a compiled program needs of the machine that loads it.

An attribute has what must be equal there, such as the version of its framework. The CPU that it
needs is the executable's target, or for a GPU's program with host code, part of that attribute.
"""

from collections.abc import Mapping
from typing import Any

from .._errors import ErrorCode, make_error
from . import machine
from .reader import Reader
from .section import Section

ATTRIBUTE = "built_with"
HOST_FEATURES = "CPU features"
# Files of release 0.1 have this attribute instead, with the CPU's features as Linux names them.
_STORED_ATTRIBUTE = "requires"
_LINUX_NAMES = {
    **{"3dnowprefetch": "prfchw", "abm": "lzcnt", "bmi1": "bmi", "lahf_lm": "sahf", "pni": "sse3"},
    **{"pclmulqdq": "pclmul", "sha_ni": "sha", "sse4_1": "sse4.1", "sse4_2": "sse4.2"},
    **{"asimd": "simd", "asimddp": "dotprod", "asimdhp": "fp16", "atomics": "lse", "crc32": "crc"},
}


def program_in(reader: Reader, format: str, saver: str) -> Section:
    """Returns the file's executable, if `saver` wrote it."""
    program = reader.executable()
    if program.format != format or not program.attributes.keys() & {ATTRIBUTE, _STORED_ATTRIBUTE}:
        problem = f"its executable has the format {program.format!r}, and is not from {saver}"
        raise make_error(ErrorCode.MISMATCH, problem)
    return program


def of_this_machine(**versions: str) -> dict[str, str]:
    return {"architecture": machine.cpu().properties["arch"], **versions}


def require(program: Section, here: Mapping[str, str]) -> None:
    """Raises Error, naming each difference, unless this machine has what `program` needs."""
    needed, features = _needs_of(program)
    differences = [
        f"{name} {value!r}, and this is {here.get(name)!r}"
        for name, value in needed.items()
        if here.get(name) != value
    ]
    lacking = sorted(features - set(machine.cpu().features))
    if lacking and needed["architecture"] == here["architecture"]:
        differences.append(f"a CPU with {lacking}, which this one lacks")
    if differences:
        problem = f"{program.name!r} was compiled for " + "; and for ".join(differences)
        raise make_error(ErrorCode.MISMATCH, problem)


def _needs_of(program: Section) -> tuple[dict[str, Any], set[str]]:
    """Returns what must be equal, and the CPU's features."""
    if ATTRIBUTE in (attributes := program.attributes):
        needed = attributes[ATTRIBUTE]
        return needed, {*program.target.features, *needed.pop(HOST_FEATURES, ())}
    needed = attributes[_STORED_ATTRIBUTE]
    return needed, {
        _LINUX_NAMES.get(name) or name.replace("amx_", "amx-").replace("_", "")
        for name in needed.pop(HOST_FEATURES)
    }
