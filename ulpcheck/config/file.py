"""Finds and reads ulpcheck.toml, or [tool.ulpcheck] in pyproject.toml."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ulpcheck.config import values
from ulpcheck.config.keys import Table, checked
from ulpcheck.config.settings import Settings, kernel_keys, read_settings
from ulpcheck.config.toml import check_depth, parse_toml
from ulpcheck.errors import UsageError, within
from ulpcheck.model.files import decode_config, read_at_most
from ulpcheck.model.kernel import BUILT_IN_MODES, CONFIG_FILE, FUSION_MODES
from ulpcheck.model.key import Key
from ulpcheck.model.source import FrontEnds, Mode

BASELINE_NAME = "ulpcheck.baseline"
MAX_BYTES = 1 << 20

_KNOWN_MODES = BUILT_IN_MODES | FUSION_MODES
_KERNEL_HEADER = re.compile(r"""kernels\s*\.\s*(?:"([^"\n]*)"|'([^'\n]*)'|([\w-]+))\s*[\].]""")

# The top of a config has these, and the shared keys of a kernel.
FILE_KEYS = {
    "kernels": Key(values.table),
    "modes": Key(values.table),
    "backend": Key(values.text),
    "arch": Key(values.text),
    "baseline": Key(values.path),
}
MODE_KEYS = {
    "flags": Key(values.flags),
    "defines": Key(values.defines),
    "env": Key(values.environment),
}


@dataclass(frozen=True)
class Declaration:
    """A kernel as it was written, for every dtype and mode."""

    name: str
    settings: Settings
    file: Path | None = None
    line: int = 0
    built_in: bool = False

    @property
    def directory(self) -> Path:
        """The folder in which relative names are looked for."""
        return self.file.parent if self.file else Path()


@dataclass(frozen=True)
class Config:
    """What a config holds. Its path is None if there is no file."""

    shared: Settings  # What its top gives to each kernel.
    path: Path | None = None
    kernels: Mapping[str, Declaration] = field(default_factory=dict)
    modes: Mapping[str, Mode] = field(default_factory=lambda: _KNOWN_MODES)
    backend: str | None = None
    arch: str | None = None
    baseline: Path | None = None

    @property
    def front_ends(self) -> FrontEnds:
        return self.shared.front_ends

    @property
    def default_baseline(self) -> Path:
        return (self.path.parent if self.path else Path()) / BASELINE_NAME


def empty_config(front_ends: FrontEnds) -> Config:
    return Config(Settings(front_ends=front_ends))


def find_config(front_ends: FrontEnds, chosen: Path | None = None) -> Config:
    """The chosen file, or the nearest config from the current folder up to its repository's top."""
    if chosen:
        return read_config(front_ends, chosen)
    for depth, folder in enumerate((Path.cwd(), *Path.cwd().parents)):
        near = Path(*[".."] * depth)
        if (folder / CONFIG_FILE).exists():
            return read_config(front_ends, near / CONFIG_FILE)
        project = near / "pyproject.toml"
        if project.is_file() and "tool.ulpcheck" in _read_text(project):
            return read_config(front_ends, project)
        if (folder / ".git").exists():
            break
    return empty_config(front_ends)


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


def read_config(front_ends: FrontEnds, path: Path, built_in: bool = False) -> Config:
    text = _read_text(path)
    shared_keys = {name: key for name, key in kernel_keys(front_ends).items() if key.shared}
    with within(str(path)):
        top = checked(_parse(text), FILE_KEYS | shared_keys, "the config", path.parent)
        own = {name: top.pop(name) for name in FILE_KEYS if name in top}
        shared = Settings(front_ends=front_ends).with_only(top)
        modes = _KNOWN_MODES | {
            name: Mode(name, **checked(table, MODE_KEYS, f'mode "{name}"'))
            for name, table in own.pop("modes", {}).items()
        }
        kernels = {}
        lines = {} if built_in else _header_lines(text)
        for name, table in own.pop("kernels", {}).items():
            owner = f'kernel "{name}"'
            settings = read_settings(table, front_ends, owner, path.parent).inheriting(shared)
            with within(owner):
                settings.check_cases(modes)
            line = 0 if built_in else lines.get(name, 1)
            kernels[name] = Declaration(name, settings, path, line, built_in)
    return Config(shared, path, kernels, modes, **own)


def _header_lines(text: str) -> dict[str, int]:
    """The line on which each kernel is first named."""
    lines: dict[str, int] = {}
    line, position = 1, 0
    for header in _KERNEL_HEADER.finditer(text):
        line += text.count("\n", position, header.start())
        position = header.start()
        lines.setdefault(header[1] or header[2] or header[3], line)
    return lines
