"""The steps of building the portable wheel that look inside wheels. Each prints its result's path.

merge WHEEL...          one wheel with the extension modules of all, beside the last one's folder
notices WHEEL KIT DIST  the wheel in DIST, with the notices of all that it bundles
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

# Compiled into Poppack's own files, from the environment "compiler".
_COMPILED_IN = ["cli11", "flatbuffers", "fmt", "libstdcxx", "nlohmann_json", "opencl-headers"]


def _unpacked(wheel: Path, folder: str) -> Path:
    subprocess.run(
        [sys.executable, "-m", "wheel", "unpack", "-d", folder, wheel],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return next(Path(folder).iterdir())


def _packed(tree: Path, folder: Path) -> Path:
    folder.mkdir(parents=True)
    subprocess.run(
        [sys.executable, "-m", "wheel", "pack", "-d", folder, tree],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return next(folder.iterdir())


def merge(*wheels: Path) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        tree = _unpacked(wheels[-1], folder)
        for wheel in wheels[:-1]:
            with zipfile.ZipFile(wheel) as other:
                other.extractall(
                    tree,
                    [
                        one
                        for one in other.namelist()
                        if re.fullmatch(r"poppack/_native\..*\.so", one)
                    ],
                )
        record = next(tree.glob("*.dist-info")) / "WHEEL"
        record.write_text(record.read_text().replace("cp312-abi3", "cp310-abi3"))
        return _packed(tree, wheels[-1].parent.with_name("merged"))


def _packages(environment: Path) -> list[dict[str, Any]]:
    return [json.loads(path.read_text()) for path in environment.glob("conda-meta/*.json")]


def _licences_of(package: dict[str, Any]) -> tuple[str, list[Path]]:
    folder = Path(package["extracted_package_dir"])
    found = [*folder.glob("info/licenses/**/*"), *folder.glob("share/licenses/**/*")]
    return f"{package['name']}-{package['version']}", [one for one in found if one.is_file()]


def _notices(tree: Path, kit: Path) -> Iterator[tuple[str, list[Path]]]:
    yield "xxhash", [Path("/usr/share/doc/libxxhash0/copyright")]
    nanobind = metadata.files("nanobind") or []
    yield "nanobind", [Path(one.locate()) for one in nanobind if one.name.startswith("LICENSE")]
    compiler = {package["name"]: package for package in _packages(kit / "compiler")}
    yield from (_licences_of(compiler[name]) for name in _COMPILED_IN)
    owners = {
        Path(file).name.partition(".so")[0]: package
        for package in _packages(kit / "libraries")
        for file in package["files"]
    }
    # auditwheel puts a hash in each name.
    bundled = {re.sub(r"-[0-9a-f]{8}\.so.*", "", one.name) for one in tree.glob("poppack.libs/*")}
    yield from (_licences_of(owners[name]) for name in bundled | {"libcurl"})


def notices(wheel: Path, kit: Path, dist: Path) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        tree = _unpacked(wheel, folder)
        for name, files in _notices(tree, kit):
            if not files:
                sys.exit(f"there is no notice for {name}")
            place = next(tree.glob("*.dist-info")) / "licenses" / name
            place.mkdir(parents=True, exist_ok=True)
            for file in files:
                shutil.copyfile(
                    file, place / f"{file.parent.name}-{file.name}".removeprefix("licenses-")
                )
        return _packed(tree, dist)


if __name__ == "__main__":
    paths = [Path(one) for one in sys.argv[2:]]
    print(merge(*paths) if sys.argv[1] == "merge" else notices(*paths))
