"""The tutorial's files are written and its commands run, and they print what it shows."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.test_docs import DOCS, FENCED, text

PROMPT = re.compile(r"^\$ (.*)\n", re.MULTILINE)


def shell(command, folder, last_status):
    """Run a command as the reader's shell would, with `$?` from the command before it."""
    script = f'ulpcheck() {{ {shlex.quote(sys.executable)} -m ulpcheck "$@"; }}\n'
    return subprocess.run(
        ["sh", "-c", f"{script}(exit {last_status}); {command}"],
        cwd=folder,
        env=os.environ | {"ULPCHECK_BACKEND": "emulator", "PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )


def matches(shown, printed):
    """Whether the output is what is shown, but for spacing and for lines in place of "..."."""
    parts = (re.escape(" ".join(part.split())) for part in re.split(r"(?m)^\.\.\.$", shown))
    return re.fullmatch(".*".join(parts), " ".join(printed.split()))


@pytest.mark.skipif(sys.platform == "win32", reason="Its commands are for a POSIX shell.")
def test_the_tutorial_does_what_it_shows(tmp_path):
    (tmp_path / ".git").mkdir()
    statuses = [0]
    for language, block in FENCED.findall(text(DOCS / "tutorial.md")):
        if language != "console":  # A file, whose first line is a comment that names it.
            (tmp_path / block.split()[1]).write_text(block, encoding="utf-8")
            continue
        _, *pieces = PROMPT.split(block)
        for command, shown in zip(pieces[::2], pieces[1::2], strict=True):
            done = shell(command, tmp_path, statuses[-1])
            assert matches(shown, done.stdout), f"$ {command}\n{done.stdout}{done.stderr}"
            statuses.append(done.returncode)
    assert statuses[1:] == [0, 0, 0, 0, 0, 1, 0]
