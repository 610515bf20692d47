"""Cached machine code must not outlive a change to the source that made it."""

import ast
from pathlib import Path

import ulpcheck
from ulpcheck.backends.emulator import build

ROOT = Path(ulpcheck.__file__).parents[1]


def imported_files(path):
    """The files of ulpcheck that a file imports, at its top or in a function."""
    for node in ast.walk(ast.parse(path.read_text())):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        names = [alias.name for alias in node.names]
        if isinstance(node, ast.ImportFrom):
            names = [node.module, *(f"{node.module}.{name}" for name in names)]
        for name in names:
            stem = ROOT.joinpath(*name.split("."))
            yield from (x for x in (stem.with_suffix(".py"), stem / "__init__.py") if x.is_file())


def test_the_key_covers_every_module_that_the_translator_imports():
    reached = [Path(build.__file__)]
    for path in reached:
        reached += set(imported_files(path)) - set(reached)
    assert {"translate.py", "constants.py", "dtypes.py"} <= {path.name for path in reached}
    assert set(reached) - set(build.source_files()) == set()


def test_the_key_covers_data_and_subfolders_but_not_bytecode(tmp_path):
    wanted = [tmp_path / "backends/emulator/a/b/table.csv", tmp_path / "toolchain/ptx/reader.py"]
    for path in (*wanted, tmp_path / "toolchain/__pycache__/reader.cpython-311.pyc"):
        path.parent.mkdir(parents=True)
        path.touch()
    assert build.source_files(tmp_path) == wanted
