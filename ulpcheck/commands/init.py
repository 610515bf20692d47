"""`ulpcheck init`."""

import os
from pathlib import Path

from ulpcheck.config.file import find_config
from ulpcheck.errors import UsageError
from ulpcheck.frontends.table import FRONT_ENDS
from ulpcheck.model.kernel import CONFIG_FILE
from ulpcheck.model.writing import create


def write_starter() -> None:
    """Write a config with two example kernels in the current folder. Nothing is overwritten."""
    path, project = Path(CONFIG_FILE), Path("pyproject.toml")
    if not os.path.lexists(path) and project.is_file() and find_config(FRONT_ENDS).path == project:
        raise UsageError(
            f"pyproject.toml already has a config, which a new {path} would hide. "
            "Add your kernels to its [tool.ulpcheck]."
        )
    starter = Path(__file__).with_name("starter.toml").read_bytes()
    create(path, starter, "Add your kernels to it.")
