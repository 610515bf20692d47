"""Writes the functions that a scan audited as a config for the gate."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ulpcheck.model.kernel import BUILT_IN_MODES
from ulpcheck.model.scan import AuditedFunction
from ulpcheck.toolchain.includes import shown

_HEADING = """\
# Written by `ulpcheck scan`. Each ref is the formula that the code had then, so check that it is
# the one you meant. `ulpcheck check --update` records today's accuracy, known failures included,
# and from then on `ulpcheck check` fails when a kernel gets worse.
"""
_BY_DTYPE = ("expr", "ref")


def _name(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z0-9_-]+", text) else _value(text, Path())


def _value(value: Any, folder: Path) -> str:
    """A value in TOML, with its paths taken from `folder`."""
    if isinstance(value, Mapping):
        pairs = (f"{_name(key)} = {_value(item, folder)}" for key, item in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_value(item, folder) for item in value)}]"
    plain = shown(value, folder) if isinstance(value, Path) else value
    return json.dumps(plain, ensure_ascii=False).replace("\x7f", r"\u007f")


def _lines(table: Mapping[str, Any], folder: Path) -> Iterator[str]:
    for key, value in table.items():
        if key in (*_BY_DTYPE, "entry") and isinstance(value, Mapping):
            yield from (f"{key}.{dtype} = {_value(own, folder)}" for dtype, own in value.items())
        elif value not in ([], (), None):
            yield f"{key} = {_value(value, folder)}"


def _merged(tables: Sequence[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
    """One table for the dtypes of a function that differ only in their code and reference."""
    groups: list[tuple[object, dict[str, Mapping[str, Any]]]] = []
    for table in tables:
        dtype, *of_arguments = table["dtype"]
        rest = {k: v for k, v in table.items() if k not in (*_BY_DTYPE, "entry", "dtype")}
        fitting = (own for key, own in groups if key == (rest, of_arguments) and dtype not in own)
        if (group := next(fitting, None)) is None:
            groups.append(((rest, of_arguments), group := {}))
        group[dtype] = table
    for _, group in groups:
        merged = dict(next(iter(group.values())))
        merged["dtype"] = [*group, *merged["dtype"][1:]]
        for key in merged.keys() & {*_BY_DTYPE, "entry"}:
            values = {dtype: table[key] for dtype, table in group.items()}
            merged[key] = values if len(set(values.values())) > 1 else merged[key]
        yield merged


def _plain(table: Mapping[str, Any]) -> dict[str, Any]:
    """The table without the keys that only state a default."""
    suffix = {"cuda": (".cu", ".cuh", ".h", ".hpp"), "metal": (".metal",)}[table["language"]]
    defaults = {"mode": list(BUILT_IN_MODES)}
    if table["include"][-1].suffix in suffix:
        defaults["language"] = table["language"]
    return {key: value for key, value in table.items() if defaults.get(key) != value}


def config_text(functions: Sequence[AuditedFunction], top: Mapping[str, Any], folder: Path) -> str:
    """The text of a config that will be in `folder`. `top` are keys for all of its kernels."""
    parts = [_HEADING + "".join(f"{line}\n" for line in _lines(top, folder))]
    modes = {result.build.mode for function in functions for result in function.results}
    for mode in sorted(modes - set(BUILT_IN_MODES.values()), key=lambda own: own.name):
        keys = {"flags": mode.flags, "defines": mode.defines}
        parts.append("\n".join([f"[modes.{_name(mode.name)}]", *_lines(keys, folder), ""]))
    taken: dict[str, int] = {}
    for function in sorted(functions, key=lambda own: (own.location.file, own.location.line)):
        for table in _merged(function.tables):
            name = function.name
            if name in taken:
                name = f"{name}-{table['dtype'][0]}"
            taken[name] = taken.get(name, 0) + 1
            if taken[name] > 1:
                name = f"{name}-{taken[name]}"
            lines = _lines(_plain(table), folder)
            parts.append("\n".join([f"[kernels.{_name(name)}]", *lines, ""]))
    return "\n".join(parts)
