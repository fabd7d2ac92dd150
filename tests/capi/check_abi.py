"""check_abi.py COMPILER LIBRARY: fails unless the C API's ABI is just what abi.txt lists.

It prints each line that is missing or new. Add new lines to abi.txt, and never change or remove
one, except that a struct with a `struct_size` may grow.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
INCLUDE = HERE.parents[1] / "include"


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def declarations():
    text = re.sub(r"/\*.*?\*/", "", (INCLUDE / "poppack/poppack.h").read_text(), flags=re.DOTALL)
    return " ".join(re.sub(r"^#(.*\\\n)*.*", "", text, flags=re.MULTILINE).split())


def layouts(compiler, header):
    """As a C99 compiler lays the structs out."""
    prints = []
    for body, struct in re.findall(r"typedef struct \w+ \{(.*?)\} (\w+);", header):
        prints.append(f'printf("{struct}: %zu bytes\\n", sizeof({struct}));')
        for field in map(str.strip, body.split(";")[:-1]):
            name = re.search(r"(\w+)(\)\(.*)?$", field.partition(")(")[0])[1]
            prints.append(f'printf("{struct} at %zu: {field}\\n", offsetof({struct}, {name}));')
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "layouts.c"), Path(folder, "layouts")
        includes = "#include <poppack/poppack.h>\n#include <stdio.h>\n"
        source.write_text(f"{includes}int main(void) {{ {' '.join(prints)} }}\n")
        strict = ["-std=c99", "-pedantic", "-Wall", "-Wpadded", "-Werror"]
        output_of(compiler, "-x", "c", *strict, f"-I{INCLUDE}", source, "-o", program)
        return output_of(program).splitlines()


def abi(compiler, library):
    header = declarations()
    yield from re.findall(r"SONAME +(\S+)", output_of("objdump", "-p", library))
    yield from output_of("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    yield from re.findall(r"POPPACK_\w+ = \d+", header)
    yield from re.findall(r"(?:POPPACK_C_API|POPPACK_CHECKED) (.*?);", header)
    yield from re.findall(r"typedef [^;{]*\(\*.*?;", header)
    yield from layouts(compiler, header)


if __name__ == "__main__":
    now = list(abi(*sys.argv[1:]))
    promised = (HERE / "abi.txt").read_text().splitlines()
    lines = [f"missing: {line}" for line in promised if line not in now]
    sys.exit("\n".join(lines + [f"new: {line}" for line in now if line not in promised]) or 0)
