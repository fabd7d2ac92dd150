"""Gives the kit the project's version, and a bundle of the specification and the frozen files."""

import re
import runpy
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

_materials = runpy.run_path(str(Path(__file__).with_name("popconform") / "materials.py"))
TOP: Path = _materials["TOP"]
FILES: list[Path] = _materials["checked_files"]()


def _without_dead_links(page: Path) -> str:
    def kept_or_spelt_out(link: re.Match[str]) -> str:
        if any(file.is_relative_to(TOP / link[2]) for file in FILES):
            return link[0]
        return f"{link[1]} (`{link[2]}` in Poppack's repository)"

    return re.sub(r"\[([^\]]+)\]\(\.\./([^)#]+)[^)]*\)", kept_or_spelt_out, page.read_text("utf-8"))


class Version(MetadataHookInterface):
    """Not called for an sdist, whose PKG-INFO has the version."""

    def update(self, metadata: dict[str, Any]) -> None:
        project = (TOP / "CMakeLists.txt").read_text("utf-8")
        [metadata["version"]] = re.findall(r"project\(poppack VERSION ([0-9.]+)", project)


class Bundle(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable" or _materials["BUNDLE"] == TOP:
            return
        self._folder = tempfile.TemporaryDirectory()
        for file in FILES:
            copy = self._folder.name / file.relative_to(TOP)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if file.suffix == ".md":
                copy.write_text(_without_dead_links(file), "utf-8")
            else:
                shutil.copyfile(file, copy)
        build_data["force_include"][self._folder.name] = "popconform/bundle"
