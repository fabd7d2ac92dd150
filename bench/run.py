"""Runs the benchmarks, and writes their tables and chart to build/bench."""

import argparse
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import peers
import report

TOP = Path(__file__).parents[1]
OUT = TOP / "build/bench"
NATIVE = TOP / "build/release/bin/poppack_bench"
SERVERS = TOP / "tests/servers/servers.py"
BEGIN, END = "<!-- Written by `tools/dev bench --publish`, -->\n", "<!-- up to here. -->\n"


def _largest_library() -> Path:
    libraries = Path(sysconfig.get_path("platlib")).rglob("*.so*")
    return max(libraries, key=lambda path: path.stat().st_size)


def _run_native(only: str, binary: Path) -> peers.Results:
    command = [str(NATIVE), f"--benchmark_filter={only}", str(binary)]
    listed = subprocess.run([*command, "--benchmark_list_tests"], check=True, capture_output=True)
    if not listed.stdout:
        return {}
    out = OUT / "native.json"
    subprocess.run([sys.executable, "-B", SERVERS, *command, f"--benchmark_out={out}"], check=True)
    return {
        run["name"].partition("/iterations:")[0]: run
        for run in json.loads(out.read_text())["benchmarks"]
    }


def _setting(binary: Path) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = model[1] if model else os.uname().machine
    peers_used = ("safetensors", "zipnn", "torch")
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in peers_used)
    return (
        f"Measured on {len(os.sched_getaffinity(0))} cores of {cpu}, with {versions}.\n"
        f"The binary is `{binary.name}`, {binary.stat().st_size / 1e6:.0f} MB.\n\n"
    )


def _publish(text: str) -> None:
    page = TOP / "docs/performance.md"
    before, rest = page.read_text().split(BEGIN)
    page.write_text(before + BEGIN + "\n" + text + END + rest.split(END)[1])
    shutil.copy(OUT / "chart.svg", TOP / "docs/performance.svg")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument(
        "binary", nargs="?", type=Path, help="by default, the peers' largest library"
    )
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", default=".", metavar="REGEX", help="such as ^load or ^python")
    choice.add_argument("--publish", action="store_true", help="also update docs/performance.md")
    arguments = parser.parse_args()
    binary = arguments.binary or _largest_library()
    if not binary.is_file():
        parser.error(f"{binary} is not a file")
    OUT.mkdir(exist_ok=True)

    # The goals are for two cores, but for that of the GPU. Children inherit this.
    all_cpus = os.sched_getaffinity(0)
    two_cpus = set(sorted(all_cpus)[:2])
    os.sched_setaffinity(0, two_cpus)
    results = _run_native(arguments.only, binary)
    for name, run in peers.BENCHMARKS.items():
        if re.search(arguments.only, name):
            print(name, flush=True)
            with tempfile.TemporaryDirectory() as folder:
                os.sched_setaffinity(0, all_cpus if run is peers.gpu else two_cpus)
                results |= run(Path(folder))
                os.sched_setaffinity(0, two_cpus)
    if not results:
        parser.error(f"nothing was measured for {arguments.only!r}")
    (OUT / "results.json").write_text(json.dumps(results, indent=1))
    text = _setting(binary) + report.tables(results)
    (OUT / "tables.md").write_text(text)
    report.draw_chart(results, OUT / "chart.svg")
    print(f"\n{text}These and a chart are in {OUT}.")
    if arguments.publish:
        _publish(text)


if __name__ == "__main__":
    main()
