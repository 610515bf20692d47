"""The gate measures in one module, and compares without running anything."""

import re
from pathlib import Path

from ulpcheck import gate

GATE = Path(gate.__file__).parent


def importing(pattern):
    """The gate's modules that import from a module whose name starts like this."""
    line = re.compile(rf"^ *(from|import) ulpcheck\.({pattern})", re.MULTILINE)
    paths = (path for path in GATE.rglob("*.py") if line.search(path.read_text(encoding="utf-8")))
    return {path.relative_to(GATE).as_posix() for path in paths}


def test_one_module_runs_kernels():
    assert importing("auditor|backends|frontends") == {"measure/audits.py"}


def test_only_the_commands_ask_for_measurements():
    assert importing("gate.measure.audits") == {"check.py", "update.py"}
