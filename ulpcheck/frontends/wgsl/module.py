"""Joins a user's WGSL into one module, compiles it, and reports errors at the user's own lines."""

import contextlib
import dataclasses
import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ulpcheck.backends.webgpu import Adapter, Slot, WgpuPipeline
from ulpcheck.errors import UsageError
from ulpcheck.floats.text import parse_number
from ulpcheck.frontends.wgsl.declarations import (
    Declarations,
    blanked,
    read_declarations,
    without_comments,
)
from ulpcheck.toolchain.nvrtc import CompileError

_DIRECTIVE = re.compile(
    r"(?<![\w@])(?:(?:enable|requires)\s+\w[\w\s,]*|diagnostic\s*\([^()]*\)\s*);"
)
_TYPE = re.compile(r"[fiu](16|32)|(vec[234]|mat[234]x[234]|array)([fhiu]|<.*>)")
_SWITCHES = {"true": 1.0, "false": 0.0}
_WHOLE_RANGES = {"u32": (0, (1 << 32) - 1), "i32": (-(1 << 31), (1 << 31) - 1)}

# wgpu draws each error as an excerpt: a numbered line, and then carets and a label.
_CARETS = re.compile(r"^ *(\d+) │.*\n *│[ │]*\^+ ?(.*)", re.MULTILINE)
_POSITION = re.compile(r"┌─ \w*:(\d+):")
_HEADLINE = re.compile(r"(?:parsing|validation) error: (.*)")

_PROBE = """
@group(0) @binding(0) var<storage, read_write> ulpcheck_value: i32;
@compute @workgroup_size(1) fn ulpcheck_probe() {{ ulpcheck_value = i32({}); }}
"""


@dataclass(frozen=True)
class Piece:
    """A file, the value of a key, or code of ulpcheck's own."""

    name: str
    text: str
    before: str = ""  # Code of ulpcheck's own on its first line, which no error shows.
    after: str = ""

    @property
    def whole(self) -> str:
        return self.before + self.text + self.after


def _override_value(name: str, written: str, declared_type: str) -> float:
    try:
        if re.fullmatch(r"-?0[xX][\da-fA-F]+[iu]?", written):
            value = float(int(written.rstrip("iu"), 16))
        elif written in _SWITCHES:
            value = _SWITCHES[written]
        else:
            value = parse_number(re.sub(r"(?<=[\d.])[fhiu]$", "", written))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UsageError(
            f'the override {name} takes a finite number, true or false, not "{written}".'
        )
    if declared_type in _WHOLE_RANGES:
        low, high = _WHOLE_RANGES[declared_type]
        if not (value.is_integer() and low <= value <= high):
            raise UsageError(
                f"the override {name} is {declared_type}, which cannot hold {written}."
            )
    return value


@dataclass(frozen=True)
class Module:
    """WGSL in pieces, and the values of its overrides."""

    pieces: tuple[Piece, ...]
    overrides: Mapping[str, float] = dataclasses.field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    @functools.cached_property
    def text(self) -> str:
        """The pieces, after one line with their directives, which WGSL wants before all else."""
        code = "\n".join(without_comments(piece.whole) for piece in self.pieces)
        directives = [" ".join(found.split()) for found in _DIRECTIVE.findall(code)]
        if re.search(r"\bf16\b", code):
            directives.append("enable f16;")
        # wgpu has the subgroup functions, but refuses the directive that browsers need for them.
        first = re.sub(r"\bsubgroups\s*,|,\s*subgroups\b", "", " ".join(directives))
        first = re.sub(r"enable\s+subgroups\s*;", "", first)
        return first + "\n" + _DIRECTIVE.sub(lambda found: blanked(found[0]), code)

    @functools.cached_property
    def declarations(self) -> Declarations:
        return read_declarations(self.text)

    def followed_by(self, *pieces: Piece) -> "Module":
        return dataclasses.replace(self, pieces=(*self.pieces, *pieces))

    def defining(self, defines: Sequence[str]) -> "Module":
        """With each NAME=VALUE applied. It sets an override, or declares a name that is missing."""
        overrides = [each for each in self.declarations.values() if each.keyword == "override"]
        by_id = {
            each.attributes["id"].strip(" u"): each
            for each in overrides
            if each.attributes.get("id")
        }
        ids = {each.name: number for number, each in by_id.items()}
        values, added, warnings = {}, [], []
        for name, value in dict(_names_and_values(defines)).items():
            declared = by_id.get(name) or self.declarations.get(name)
            if declared and declared.keyword == "override":
                key = ids.get(declared.name, name)  # One that has a number is known only by that.
                values[key] = _override_value(name, value, declared.type)
            elif declared:
                raise UsageError(
                    f"-D cannot set {name}, which is a {declared.keyword}. Make it an override."
                )
            elif name.isidentifier() and re.search(rf"\b{name}\b", self.text):
                keyword = "alias" if _TYPE.fullmatch(value) else "const"
                added.append(Piece(f"-D {name}", f"{keyword} {name} = {value};"))
            else:
                warnings.append(f"-D {name} has no effect: the shader has no such name.")
        return Module((*self.pieces, *added), values, tuple(warnings))

    def place(self, line: int) -> tuple[Piece, int] | None:
        """The piece that holds a line of `text`, and the line's number there."""
        line -= 1
        for piece in self.pieces:
            length = piece.whole.count("\n") + 1
            if 0 < line <= length:
                return piece, min(line, piece.text.count("\n") + 1)
            line -= length
        return None

    @contextlib.contextmanager
    def _compiling(self, adapter: Adapter) -> Iterator[None]:
        if "shader-f16" not in adapter.features and re.search(r"\bf16\b", self.text):
            raise UsageError(
                f"{adapter.description} has no f16. Use --dtype f32, or another adapter, such as "
                "Mesa's Vulkan driver."
            )
        try:
            yield
        except CompileError as error:
            raise CompileError(f"it does not compile:\n{self._explained(str(error))}") from None

    def validate(self, adapter: Adapter) -> None:
        with self._compiling(adapter):
            adapter.compile(self.text)

    def load(
        self, adapter: Adapter, entry: str, slots: Sequence[Slot], edited: str = ""
    ) -> WgpuPipeline:
        """Compile an entry of `text`, or of an `edited` text whose lines are in the same places."""
        with self._compiling(adapter):
            return adapter.load(edited or self.text, entry, slots, self.overrides)

    def evaluate(self, adapter: Adapter, expression: str) -> int:
        """The value of an integer expression of constants and overrides."""
        if literal := re.fullmatch(r"\s*(\d+)[iu]?\s*,?\s*", expression):
            return int(literal[1])
        probe = self.followed_by(Piece("ulpcheck", _PROBE.format(expression.strip(" \t\n,"))))
        value = np.zeros(1, np.int32)
        probe.load(adapter, "ulpcheck_probe", [Slot(0, 0, "storage")]).run(
            [value], {0: value}, (1, 1, 1)
        )
        return int(value[0])

    def _explained(self, log: str) -> str:
        """wgpu's message, at the user's file and line."""
        if missing := re.search(r"Missing value for pipeline-overridable .*'(\w+)'", log):
            return f"An override has no value. Give it one with -D {missing[1]}=VALUE."
        marked, headline = _CARETS.search(log), _HEADLINE.search(log)
        position = marked or _POSITION.search(log)
        place = self.place(int(position[1])) if position else None
        if not (place and headline):
            return " ".join(log.rpartition("Caused by:")[2].split())
        piece, line = place
        details = [marked[2]] if marked and not marked[2].startswith("naga::") else []
        details += re.findall(r"^ *= (.*)", log, re.MULTILINE)
        source = piece.text.split("\n")[line - 1].strip()
        lines = [source, *(detail for detail in details if detail not in headline[1])]
        return "\n    ".join([f"{piece.name}:{line}: {headline[1]}", *lines])


def _names_and_values(defines: Sequence[str]) -> Iterator[tuple[str, str]]:
    for define in defines:
        name, equals, value = define.partition("=")
        yield name.strip(), value.strip() if equals else "1"
