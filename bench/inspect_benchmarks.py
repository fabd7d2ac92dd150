"""`popinspect size` against cuobjdump on NVIDIA's own libraries, where the two must agree."""

import json
import re
import sysconfig
from collections import Counter
from pathlib import Path

from compare import counters, timed_command
from results import Results

_TOP = Path(__file__).parents[1]
_POPINSPECT = _TOP / "build/release/bin/popinspect"
_CUOBJDUMP = _TOP / "build/cuda/nvidia/cu13/bin/cuobjdump"
# The first is timed. PyTorch brings them all.
_LIBRARIES = (
    "libcublasLt.so*",
    "libcublas.so*",
    "libcusparse.so*",
    "libnccl.so*",
    "libcudadevrt.a",
)
_TURNS = 5

_IMAGE = r"Fatbin (?P<kind>elf|ptx) code:\s+=+\s+arch = sm_(?P<number>\w+)"
# Of all functions, only a kernel has constant bank 0, for its parameters.
_KERNEL = r"Function (?P<name>\S+):\s+REG:(?P<regs>\d+) \S+ SHARED:(?P<shared>\d+).*CONSTANT\[0\]"

# An image's architecture, or that with a kernel's symbol, registers and shared memory.
Facts = Counter[tuple[str | int, ...]]


def _their_facts(text: str) -> Facts:
    facts: Facts = Counter()
    arch = ""
    for match in re.finditer(f"{_IMAGE}|{_KERNEL}", text):
        if match["kind"]:
            arch = ("sm_" if match["kind"] == "elf" else "compute_") + match["number"]
            facts[arch,] += 1
        else:
            facts[arch, match["name"], int(match["regs"]), int(match["shared"])] += 1
    return facts


def _our_facts(text: str) -> Facts:
    report = json.loads(text)
    facts: Facts = Counter((image["arch"],) for image in report["images"])
    facts.update(
        (kernel["arch"], kernel["name"], kernel["registers"], kernel["shared_memory"])
        for kernel in report["kernels"]
        if kernel["arch"].startswith("sm_")
    )
    return facts


def require_agreement(library: Path, ours: Path, theirs: Path) -> None:
    """Of the outputs of `popinspect size --json` and `cuobjdump -all -res-usage`."""
    our_facts, their_facts = _our_facts(ours.read_text()), _their_facts(theirs.read_text())
    if not their_facts or our_facts != their_facts:
        raise SystemExit(
            f"{library.name}: only popinspect has {list(our_facts - their_facts)[:3]}, "
            f"and only cuobjdump {list(their_facts - our_facts)[:3]}"
        )


def _commands(library: Path, folder: Path) -> list[tuple[list[str | Path], Path]]:
    return [
        ([_POPINSPECT, "size", "--json", library], folder / "ours"),
        ([_CUOBJDUMP, "-all", "-res-usage", library], folder / "theirs"),
    ]


def size(folder: Path) -> Results:
    packages = Path(sysconfig.get_path("platlib"), "nvidia")
    libraries = [next(packages.glob(f"*/lib/{pattern}")) for pattern in _LIBRARIES]
    # The last is the one to be timed, so this also warms it.
    for library in reversed(libraries):
        for command, output in _commands(library, folder):
            timed_command(command, output=output)
        require_agreement(library, folder / "ours", folder / "theirs")
    runs: list[list[tuple[float, float]]] = [[], []]
    contenders = list(zip(_commands(libraries[0], folder), runs, strict=True))
    for turn in range(_TURNS):
        for (command, output), figures in contenders[:: -1 if turn % 2 else 1]:
            figures.append(timed_command(command, output=output))
    require_agreement(libraries[0], folder / "ours", folder / "theirs")
    ours, theirs = (max(peak for _, peak in figures) for figures in runs)
    return {
        "inspect/size": counters(*([seconds for seconds, _ in figures] for figures in runs)),
        "inspect/memory": {"poppack_MiB": ours, "cuobjdump_MiB": theirs},
    }
