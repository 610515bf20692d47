"""A folder imports only from those listed before it, and no modules import each other."""

import ast
import graphlib
from pathlib import Path

import pytest

import ulpcheck

ORDER = [
    "errors",
    "floats",
    "formula",
    "reference",
    "model",
    "config",
    "ptx",
    "toolchain",
    "backends",
    "frontends",
    "auditor",
    "explain",
    "fix",
    "scan",
    "gate",
    "report",
    "commands",
    "api",
    "testing",
    "cli",
    "__main__",
    "__init__",
]
# The same, for what is inside auditor/.
AUDITOR_ORDER = [
    "judge",
    "inputs",
    "sweep",
    "checks",
    "singled_out",
    "search",
    "ranges",
    "gravest",
    "verdict",
    "rows",
    "spot_checks",
    "modelled",
    "audit",
    "many",
    "recorded",
    "point",
    "doctor",
]
PACKAGE = Path(ulpcheck.__file__).parent


def import_graph(package):
    """For each module, the package's modules that it imports: in functions and for types too."""
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    files = {name.removesuffix(".__init__"): path for name, path in files.items()}
    graph = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import."
                for alias in node.names:
                    submodule = f"{node.module}.{alias.name}"
                    graph[name].add(submodule if submodule in files else node.module)
    return {name: imported & files.keys() for name, imported in graph.items()}


def layer(module):
    return ORDER.index(module.split(".")[1] if "." in module else "__init__")


def test_imports_point_one_way():
    upward = [
        f"{module} imports {other}"
        for module, imported in import_graph(PACKAGE).items()
        for other in imported
        if layer(other) > layer(module)
    ]
    assert not upward


def test_imports_point_one_way_inside_the_auditor():
    graph = import_graph(PACKAGE)
    places = {
        module: AUDITOR_ORDER.index(module.split(".")[2])
        for module in graph
        if module.startswith("ulpcheck.auditor.")
    }
    upward = [
        f"{module} imports {other}"
        for module in places
        for other in graph[module] & places.keys()
        if places[other] > places[module]
    ]
    assert not upward


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter(import_graph(PACKAGE)).prepare()


def test_a_cycle_through_a_local_import_is_found(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    (package / "a.py").write_text("from toy import b")
    (package / "b.py").write_text("def f():\n    from toy.c import g")
    (package / "c.py").write_text("import toy.a")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(import_graph(package)).prepare()
