"""`ulpcheck init`."""

import os
from pathlib import Path

from ulpcheck.config.file import find_config
from ulpcheck.errors import UsageError
from ulpcheck.frontends.table import FRONT_ENDS
from ulpcheck.model.kernel import CONFIG_FILE


def write_starter() -> None:
    """Write a config with two example kernels in the current folder. Nothing is overwritten."""
    path, project = Path(CONFIG_FILE), Path("pyproject.toml")
    if not os.path.lexists(path) and project.is_file() and find_config(FRONT_ENDS).path == project:
        raise UsageError(
            f"pyproject.toml already has a config, which a new {path} would hide. "
            "Add your kernels to its [tool.ulpcheck]."
        )
    starter = Path(__file__).with_name("starter.toml").read_bytes()
    try:
        _create(path, starter)
    except FileExistsError:
        raise UsageError(
            f"{path} already exists, and was left as it is. Add your kernels to it."
        ) from None
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None


def _create(path: Path, data: bytes) -> None:
    """Write a file that must be new. A part of it is not left behind."""
    path.touch(exist_ok=False)
    try:
        path.write_bytes(data)
    except OSError:
        path.unlink()
        raise
