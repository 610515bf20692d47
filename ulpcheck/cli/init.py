"""ulpcheck init"""

import os
import sys
from pathlib import Path

import click

from ulpcheck.cli.streams import send
from ulpcheck.errors import UsageError

_NEXT_STEPS = """\
Wrote ulpcheck.toml, with two example kernels. Put your own in it, then record them:

    ulpcheck check --update
    git add ulpcheck.toml ulpcheck.baseline

Add this step to your CI, after one that installs ulpcheck. It needs no GPU.

    - name: Check kernel accuracy
      run: ulpcheck check --baseline ulpcheck.baseline

Naming the baseline makes it an error if that file goes missing."""


@click.command()
def init() -> int:
    """Write a starter ulpcheck.toml here, and print the step to add to CI.

    It overwrites nothing.
    """
    from ulpcheck.config.file import find_config
    from ulpcheck.model.kernel import CONFIG_FILE
    from ulpcheck.model.writing import replacing

    path = Path(CONFIG_FILE)
    if os.path.lexists(path):
        raise UsageError(f"{path} already exists, and was left as it is. Add your kernels to it.")
    if Path("pyproject.toml").is_file() and find_config().path == Path("pyproject.toml"):
        raise UsageError(
            f"pyproject.toml already has a config, which a new {path} would hide. "
            "Add your kernels to its [tool.ulpcheck]."
        )
    try:
        with replacing(path) as file:
            file.write(Path(__file__).with_name("starter.toml").read_bytes())
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}.") from None
    send(sys.stdout, f"{_NEXT_STEPS}\n")
    return 0
