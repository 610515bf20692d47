"""Figures and shell commands, as the gate and the reports both write them."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from ulpcheck.config.file import FILE_NAME
from ulpcheck.floats.text import hex_float
from ulpcheck.model.kernel import Kernel, Source


def figure(value: float) -> str:
    return f"{value:.0f}" if 999.5 <= abs(value) < 1e5 else f"{value:.3g}"


def _command(file: Path | None, *words: str) -> str:
    found_anyway = file is None or str(file).lstrip("./\\") in (FILE_NAME, "pyproject.toml")
    config = () if found_anyway else ("--config", str(file))
    return " ".join(map(quote, ["ulpcheck", *words, *config]))


def command(verb: str, kernel: Kernel, *words: str) -> str:
    """A shell command about this kernel."""
    return _command(kernel.origin.file, verb, *kernel.origin.words, *words)


def project_command(config: Path | None, *words: str) -> str:
    """`ulpcheck check` for all of a config's kernels."""
    return _command(config, "check", *words)


def quote(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    escaped = "".join(c if c.isprintable() and c not in "\\'" else f"\\U{ord(c):08x}" for c in word)
    return f"$'{escaped}'"


def eval_command(kernel: Kernel, mode: str, args: Sequence[float]) -> str:
    """It is empty for recorded outputs, which have no code to run."""
    if all(build.source == Source() for build in kernel.builds):
        return ""
    dtypes = kernel.arguments.values()
    words = (hex_float(v) if d.is_float else str(int(v)) for d, v in zip(dtypes, args, strict=True))
    return command("eval", kernel, *words, "--mode", mode)
