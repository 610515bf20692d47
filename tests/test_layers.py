"""A folder imports only from those listed before it."""

import ast
from pathlib import Path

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
    "gate",
    "report",
    "api",
    "testing",
    "cli",
    "__main__",
    "__init__",
]
PACKAGE = Path(ulpcheck.__file__).parent


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import."
            for alias in node.names:
                parts = ".".join(filter(None, [getattr(node, "module", ""), alias.name])).split(".")
                if parts[0] == "ulpcheck":
                    yield (*parts, "__init__")[1]


def test_imports_point_one_way():
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for layer in imported_layers(path):
            assert ORDER.index(layer) <= ORDER.index(own), f"{path} imports {layer}."
