"""Finds and reads ulpcheck.toml, or [tool.ulpcheck] in pyproject.toml."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ulpcheck.config import keys, values
from ulpcheck.config.keys import Table
from ulpcheck.config.toml import check_depth, parse_toml
from ulpcheck.errors import UsageError, within
from ulpcheck.model.files import decode_config, read_at_most
from ulpcheck.model.kernel import BUILT_IN_MODES, CONFIG_FILE
from ulpcheck.model.source import Mode

BASELINE_NAME = "ulpcheck.baseline"
MAX_BYTES = 1 << 20

_KERNEL_HEADER = re.compile(r"""kernels\s*\.\s*(?:"([^"\n]*)"|'([^'\n]*)'|([\w-]+))\s*[\].]""")
_ADDED_TO = ("include", "include_dirs", "defines", "inputs", "group")


@dataclass(frozen=True)
class Declaration:
    """A kernel as it was written, for every dtype and mode."""

    name: str
    keys: Table  # Checked against keys.KERNEL_KEYS.
    file: Path | None = None
    line: int = 0
    built_in: bool = False


@dataclass(frozen=True)
class Config:
    path: Path | None = None
    kernels: Mapping[str, Declaration] = field(default_factory=dict)
    modes: Mapping[str, Mode] = field(default_factory=lambda: BUILT_IN_MODES)
    shared: Table = field(default_factory=dict)  # The top-level keys.


def find_config(chosen: Path | None = None) -> Config:
    """The chosen file, or the nearest config from the current folder up to its repository's top."""
    if chosen:
        return read_config(chosen)
    for depth, folder in enumerate((Path.cwd(), *Path.cwd().parents)):
        near = Path(*[".."] * depth)
        if (folder / CONFIG_FILE).exists():
            return read_config(near / CONFIG_FILE)
        project = near / "pyproject.toml"
        if project.is_file() and "tool.ulpcheck" in _read_text(project):
            return read_config(project)
        if (folder / ".git").exists():
            break
    return Config()


def _read_text(path: Path) -> str:
    data = read_at_most(path, MAX_BYTES, "is over 1 MiB, the limit for a config. Split it.")
    return re.sub(r"\r\n?", "\n", decode_config(data))


def _load(text: str) -> Table:
    try:
        return parse_toml(text)
    except tomllib.TOMLDecodeError:
        # Text that was copied from a web page or a chat brings odd spaces, and its code fence.
        plain = re.sub(r"[^\S\n\t]", " ", re.sub("[\u200b\ufeff]", "", text))
        return parse_toml(re.sub(r"(?m)^ *```\w* *$", "", plain))


def _parse(text: str) -> Table:
    try:
        document = _load(text)
    except (tomllib.TOMLDecodeError, ValueError) as error:
        raise UsageError(f"not valid TOML: {error}. Text and ranges need plain quotes.") from None
    tools = document.get("tool")
    is_project = isinstance(tools, dict) and "ulpcheck" in tools
    own = values.table(document["tool"]["ulpcheck"]) if is_project else document
    check_depth(own)
    return own


def read_config(path: Path, built_in: bool = False) -> Config:
    text = _read_text(path)
    with within(str(path)):
        top = keys.checked(_parse(text), keys.FILE_KEYS, "the config", path.parent)
        modes = BUILT_IN_MODES | {
            name: Mode(name, **keys.checked(table, keys.MODE_KEYS, f'mode "{name}"'))
            for name, table in top.pop("modes", {}).items()
        }
        kernels = {}
        lines = {} if built_in else _header_lines(text)
        for name, table in top.pop("kernels", {}).items():
            own = keys.checked(table, keys.KERNEL_KEYS, f'kernel "{name}"', path.parent)
            merged = inherit({key: top[key] for key in top.keys() & keys.SHARED_KEYS}, own)
            with within(f'kernel "{name}"'):
                keys.check_cases(merged, modes)
            line = 0 if built_in else lines.get(name, 1)
            kernels[name] = Declaration(name, merged, path, line, built_in)
    return Config(path, kernels, modes, top)


def _header_lines(text: str) -> dict[str, int]:
    """The line on which each kernel is first named."""
    lines: dict[str, int] = {}
    line, position = 1, 0
    for header in _KERNEL_HEADER.finditer(text):
        line += text.count("\n", position, header.start())
        position = header.start()
        lines.setdefault(header[1] or header[2] or header[3], line)
    return lines


def inherit(base: Table, own: Table) -> Table:
    """`own`, with `base` for what it leaves out."""
    merged = dict(base)
    # Any one bound passes a result, so an inherited bound would loosen a stricter one.
    for rivals in ((*keys.BOUND_KEYS, "spec"), ("exhaustive", "samples")):
        if own.keys() & rivals:
            merged = {key: value for key, value in merged.items() if key not in rivals}
    merged |= own
    for key in base.keys() & own.keys():
        if key in _ADDED_TO:
            merged[key] = (*base[key], *own[key])
        elif key == "dtype" or (key == "range" and "all" not in own[key]):
            merged[key] = base[key] | own[key]
        elif key == "regimes":
            new = {name: table for name, table in own[key].items() if name not in base[key]}
            old = {name: inherit(t, own[key].get(name, {})) for name, t in base[key].items()}
            merged[key] = new | old
    return merged
