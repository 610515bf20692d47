"""ulpcheck init"""

import sys

import click

from ulpcheck.cli.streams import send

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
    from ulpcheck.commands.init import write_starter

    write_starter()
    send(sys.stdout, f"{_NEXT_STEPS}\n")
    return 0
