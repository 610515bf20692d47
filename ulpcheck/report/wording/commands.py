"""The shell commands that a report suggests, quoted so that they can be copied."""

import shlex
from pathlib import Path

from ulpcheck.floats.text import hex_float
from ulpcheck.model.kernel import CONFIG_FILE, Kernel
from ulpcheck.model.result import Example


def _command(file: Path | str | None, *words: str) -> str:
    found_anyway = not file or str(file).lstrip("./\\") in (CONFIG_FILE, "pyproject.toml")
    config = () if found_anyway else ("--config", str(file))
    return " ".join(map(_quote, ["ulpcheck", *words, *config]))


def command(verb: str, kernel: Kernel, *words: str) -> str:
    """A shell command about this kernel."""
    return _command(kernel.origin.location.file, verb, *kernel.origin.words, *words)


def project_command(config: Path | str | None, *words: str) -> str:
    """`ulpcheck check` for all of a config's kernels."""
    return _command(config, "check", *words)


def _quote(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    escaped = "".join(c if c.isprintable() and c not in "\\'" else f"\\U{ord(c):08x}" for c in word)
    return f"$'{escaped}'"


def eval_command(kernel: Kernel, mode: str, example: Example) -> str:
    """The command that runs one input again. It is empty for recorded outputs."""
    if not any(build.source.has_code for build in kernel.builds):
        return ""
    options = ("--mode", mode, *kernel.origin.budget_words)
    if example.row:
        return command("eval", kernel, example.row.name, *options)
    dtypes, args = kernel.arguments.values(), example.args
    words = (hex_float(v) if d.is_float else str(int(v)) for d, v in zip(dtypes, args, strict=True))
    return command("eval", kernel, *words, *options)
