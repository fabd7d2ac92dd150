"""The package's modules depend on each other in one direction only."""

import ast
import graphlib
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "poppack"
# A module may import from its own layer and from earlier ones. Unlisted modules come last.
LAYERS = [{"_errors", "_typing", "_values", "_native"}, {"_tensors"}, {"_core"}]


def imported_names(path, package):
    """Yields what the file imports anywhere, also in functions and under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def import_graph(root):
    """Maps each module under `root` to those under `root` that it imports."""
    imports = {}
    for path in [*root.rglob("*.py"), *root.rglob("*.pyi")]:
        package = ".".join(path.parent.relative_to(root.parent).parts)
        module = package if path.stem == "__init__" else f"{package}.{path.stem}"
        imports[module] = list(imported_names(path, package))

    def module_of(name):
        while name and name not in imports:
            name = name.rpartition(".")[0]
        return name

    return {module: set(map(module_of, names)) - {""} for module, names in imports.items()}


def cycle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def layer_of(module):
    top = module.partition(".")[2].partition(".")[0]
    return next((i for i, layer in enumerate(LAYERS) if top in layer), len(LAYERS))


def wrong_way_imports(graph):
    pairs = [(module, imported) for module in graph for imported in graph[module]]
    return [pair for pair in pairs if layer_of(pair[0]) < layer_of(pair[1])]


def test_no_module_imports_one_that_imports_it():
    graph = import_graph(PACKAGE)
    assert "poppack._tensors.torch_tensors" in graph["poppack._tensors.frameworks"]
    assert cycle_in(graph) is None


def test_no_module_imports_from_a_later_layer():
    assert wrong_way_imports(import_graph(PACKAGE)) == []


@pytest.mark.parametrize(
    "source",
    [
        "import poppack._core.high",
        "from poppack._core import high",
        "def lazily():\n    from .._core.high import name",
        "if TYPE_CHECKING:\n    from .._core import high",
    ],
)
def test_the_checks_see_every_form_of_import(source, tmp_path):
    modules = {"_core/high.py": "from .._tensors import low", "_tensors/low.py": source}
    for name, text in modules.items():
        path = tmp_path / "poppack" / name
        path.parent.mkdir(parents=True)
        path.write_text(text)
    graph = import_graph(tmp_path / "poppack")
    assert cycle_in(graph)
    assert wrong_way_imports(graph) == [("poppack._tensors.low", "poppack._core.high")]


def test_array_libraries_are_imported_only_when_needed():
    program = """
import sys
import poppack
assert not {"numpy", "torch"} & sys.modules.keys()
import numpy, poppack.numpy
with poppack.Writer("m.pop") as out:
    out.add_tensor("a", numpy.ones(4))
poppack.numpy.load_file("m.pop")
poppack.safe_open("m.pop", "numpy").get_slice("a")[1:]
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
