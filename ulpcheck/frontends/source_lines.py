"""Turns the places that PTX names into lines of the user's own source, with their text."""

import contextlib
import functools
import os
import re
from pathlib import Path

from ulpcheck.errors import UlpcheckError, UsageError
from ulpcheck.frontends.protocol import HasPtx
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.location import Location
from ulpcheck.model.source import Source
from ulpcheck.ptx import cooperation
from ulpcheck.ptx.syntax import Instruction, Program
from ulpcheck.toolchain.includes import read_text, shown, stand_ins
from ulpcheck.toolchain.nvrtc import MAIN_FILE, Module
from ulpcheck.toolchain.ptx_validity import read_ptx

_EFFECTS = ("ld", "ldu", "st", "atom", "red", "trap", *cooperation.OPCODES)
_GENERATED = (MAIN_FILE, "entry")
_LIBRARY = re.compile(r"\bcuda_(fp\d+|bf16)\.h(pp)?$|/include/(crt|c\+\+|cccl)/|^ulpcheck/metal_")
# A function on one line that only passes its arguments on, as `T expg(T a) { return hexp(a); }`.
_WRAPPER = re.compile(r"\)\s*\{\s*return\s[\w\s:,()]+;\s*\}")


class SourceLines:
    """The lines of one source, for the PTX that was compiled from it."""

    def __init__(self, program: Program, source: Source) -> None:
        self._source = source
        # The compiler put this before each relative name: the folder of whichever run was cached.
        mains = (name for name in program.files if Path(name).name == MAIN_FILE)
        self._folder = min(mains, key=len, default="").removesuffix(MAIN_FILE)
        self._lines = functools.cache(self._read)
        self._own: dict[str, bool] = {}

    def is_own(self, file: str) -> bool:
        """Whether a file is the user's, and not a library's or one that ulpcheck generates."""
        if file not in self._own:
            name = file.removeprefix(self._folder)
            self._own[file] = not (
                name in _GENERATED or name in stand_ins() or _LIBRARY.search(name)
            )
        return self._own[file]

    def is_expression(self, file: str) -> bool:
        """Whether a file is the text of an `expr`."""
        return file.removeprefix(self._folder) == "expr"

    def defers_to(self, line: Location, caller: Location) -> bool:
        """Whether a line only wraps a function, and is called from a line of some file."""
        in_file = self.place(caller).file not in ("", "expr")
        return in_file and bool(_WRAPPER.search(self.place(line).text))

    def _read(self, compiled_as: str) -> tuple[str, list[str]]:
        """A file's name in reports, and its lines."""
        source, file = self._source, compiled_as.removeprefix(self._folder)
        text = source.given(file) if file in ("expr", "code") and file in source.KEYS else ""
        if not text:
            paths = (source.directory / file, Path(compiled_as))
            path = next((path for path in paths if os.path.isfile(path)), None)
            file = shown(path, Path()) if path else Path(file).name
            with contextlib.suppress(UsageError):
                text = read_text(path) if path else ""
        return file, text.split("\n")

    def place(self, location: Location | None) -> Location:
        """The line of the user's own source that `location` is in, or is inlined at."""
        while location and not self.is_own(location.file):
            location = location.inlined_at
        if not location or not location.line:
            return Location()
        file, lines = self._lines(location.file)
        line = "".join(lines[location.line - 1 : location.line])
        return Location(file, location.line, text=line.strip())


def _effects(program: Program, entry: str) -> list[Instruction]:
    routines = program.reachable(entry) if entry in program.entries else []
    return [item for each in routines for item in each.instructions if item.opcode in _EFFECTS]


class Locator:
    """Gives the line of source for an access, a barrier or a warp operation in running PTX.

    That PTX has no lines. So when first asked it compiles the source again with them, and pairs
    the instructions of the two builds.
    """

    def __init__(self, source: HasPtx, kernel: Kernel, module: Module, arch: str) -> None:
        self._source, self._kernel, self._module, self._arch = source, kernel, module, arch

    def __call__(self, ptx_line: int) -> str:
        place = self._places.get(ptx_line, Location())
        return f"{place.file}:{place.line}" if place.line else ""

    @functools.cached_property
    def _places(self) -> dict[int, Location]:
        running = _effects(read_ptx(self._module.ptx), self._module.entry)
        for build in self._kernel.builds:
            if build.source != self._source:
                continue
            with contextlib.suppress(UlpcheckError):
                module = self._source.compile(self._kernel, build, self._arch, lines=True)
                program = read_ptx(module.ptx)
                located = _effects(program, module.entry)
                if [item.name for item in located] == [item.name for item in running]:
                    lines = SourceLines(program, self._source)
                    pairs = zip(running, located, strict=True)
                    return {own.line: lines.place(other.location) for own, other in pairs}
        return {}
