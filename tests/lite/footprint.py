"""footprint.py FOLDER: measures the small reader for a Cortex-M4, and fails if it is too large.

FOLDER has copies of poppack_lite.c, poppack_lite.h and xxhash.h, and gets what is built.
"""

import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

MOST_CODE, MOST_STACK = 16 * 1024, 2 * 1024
GCC = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -Os -ffunction-sections -fdata-sections"
# The C library has no call graph here. Its functions that the reader calls push a few registers.
LIBRARY_FRAMES = dict.fromkeys(("memcmp", "memcpy", "memset", "strlen"), 32)


def output_of(command: str) -> str:
    return subprocess.run(command.split(), check=True, stdout=subprocess.PIPE, text=True).stdout


def linked_size(functions: list[str], has_library: bool = False) -> int:
    """Of a program that has only these, with what they need of xxHash and the compiler's helpers.

    Any firmware has memcpy() and its like, whose sizes depend on its C library, so by default
    those four are left out. The link fails if the reader needs any other.
    """
    flags = [f"-Wl,--require-defined={name}" for name in functions]
    if not has_library:
        flags += ["-nostdlib", *(f"-Wl,--defsym={name}={functions[0]}" for name in LIBRARY_FRAMES)]
    output_of(
        f"{GCC} --specs=nano.specs -nostartfiles -Wl,--gc-sections,--entry={functions[0]}"
        f" {' '.join(flags)} poppack_lite.o -lgcc -o linked.elf"
    )
    code, data, zeros = map(int, output_of("arm-none-eabi-size linked.elf").split()[6:9])
    if data or zeros:
        sys.exit(f"the reader has {data + zeros} bytes of global state")
    return code


def call_graph() -> tuple[dict[str, int], dict[str, set[str]]]:
    """Each function's frame and callees. A call by pointer may reach any whose address is taken."""
    graph = Path("poppack_lite.ci").read_text().replace('"poppack_lite.c:', '"')
    frames = dict(LIBRARY_FRAMES)
    for name, size, kind in re.findall(r'title: "(\S+)" label: .*\\n(\d+) bytes \((.*?)\)', graph):
        if kind != "static":
            sys.exit(f"the frame of {name} has no fixed size")
        frames[name] = int(size)
    relocations = output_of("arm-none-eabi-readelf --relocs --wide poppack_lite.o")
    pointed_to = set(re.findall(r"R_ARM_ABS32 +\w+ +(\S+)", relocations)) & set(frames)
    calls: dict[str, set[str]] = defaultdict(set)
    for caller, callee in re.findall(r'sourcename: "(\S+)" targetname: "(\S+)"', graph):
        if callee == "__indirect_call":
            # Neither xxHash nor the reader gives the other a pointer to a function.
            calls[caller] |= {one for one in pointed_to if ("XXH" in one) == ("XXH" in caller)}
        else:
            calls[caller].add(callee)
    return frames, calls


def deepest_path(functions: list[str]) -> list[tuple[str, int]]:
    frames, calls = call_graph()
    known: dict[str, list[tuple[str, int]]] = {}

    def deepest(names: set[str], callers: tuple[str, ...]) -> list[tuple[str, int]]:
        for name in sorted(names - set(known)):
            if name in callers:
                sys.exit(f"{name} may call itself")
            known[name] = [(name, frames[name]), *deepest(calls[name], (*callers, name))]
        paths = [known[name] for name in sorted(names)]
        return max(paths, key=lambda path: sum(size for _, size in path), default=[])

    return deepest(set(functions), ())


def main() -> None:
    os.chdir(sys.argv[1])
    output_of(
        f"{GCC} -std=c99 -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla -Werror"
        " -fcallgraph-info=su -c poppack_lite.c"
    )
    functions = re.findall(r" T (\w+)", output_of("arm-none-eabi-nm poppack_lite.o"))
    optional = {
        "poppack_lite_open_signed": b"signature, format",
        "poppack_lite_message": b"corrupt",
    }
    print(f"the probe alone: {linked_size(['poppack_lite_probe'])} bytes")
    plain = linked_size([name for name in functions if name not in optional])
    print(f"without signatures and messages: {plain} bytes")
    if kept := [name for name, text in optional.items() if text in Path("linked.elf").read_bytes()]:
        sys.exit(f"the linker cannot leave out the texts of {kept}")

    code, path = linked_size(functions), deepest_path(functions)
    stack = sum(size for _, size in path)
    print(f"all of it: {code} bytes, of at most {MOST_CODE}")
    print(f"  with newlib's {', '.join(LIBRARY_FRAMES)}: {linked_size(functions, True)} bytes")
    print(f"stack: {stack} bytes, of at most {MOST_STACK}, besides the caller's functions")
    print("  " + ", ".join(f"{name} {size}" for name, size in path))
    if code > MOST_CODE or stack > MOST_STACK:
        sys.exit("the small reader is too large")


if __name__ == "__main__":
    main()
