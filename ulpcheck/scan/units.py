"""Chooses the files to compile, from their text alone.

A file that can define no device function is never preprocessed, so it costs almost nothing. A
header is compiled within one file that includes it, since it may rely on what comes before it.
"""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ulpcheck.errors import UsageError
from ulpcheck.model.kernel import BUILT_IN_MODES
from ulpcheck.model.result import Skipped
from ulpcheck.model.source import Mode
from ulpcheck.scan.database import Command, Databases
from ulpcheck.scan.tree import UNIT_SUFFIXES, skipped_file, source_text, walk
from ulpcheck.toolchain.includes import shown

# Libraries' macros are left unexpanded if their headers are missing.
DEVICE_WORDS = frozenset(
    {"__device__", "__global__"}
    | {
        f"{name}_{kind}"
        for name in ("CUTLASS", "CUTE", "C10")
        for kind in ("DEVICE", "HOST_DEVICE")
    }
)
_WORD = re.compile(r"\w+")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)', re.MULTILINE)
_DEFINE = re.compile(r"#[ \t]*define[ \t]+(\w+)((?:\\\r?\n|.)*)")
_METAL = re.compile(r"#[ \t]*include[ \t]*<metal_|using namespace metal;")


@dataclass(frozen=True)
class Unit:
    """A file to compile, and how."""

    path: Path
    language: str
    files: tuple[Path, ...]  # Those whose functions are audited in it: itself, and headers.
    include: tuple[Path, ...]
    include_dirs: tuple[Path, ...]
    defines: tuple[str, ...]
    modes: tuple[Mode, ...]

    @property
    def keys(self) -> dict[str, Any]:
        """The config's keys that each of its kernels has."""
        return {
            "language": self.language,
            "include": list(self.include),
            "include_dirs": list(self.include_dirs),
            "defines": list(self.defines),
            "mode": [mode.name for mode in self.modes],
        }

    def alone(self, header: Path) -> "Unit":
        """The unit that compiles one of its headers without it."""
        return replace(self, path=header, files=(header,), include=(*self.include[:-1], header))


@dataclass(frozen=True)
class _Outline:
    includes: tuple[tuple[str, bool], ...]  # Each name, and whether it is in quotes.
    language: str  # Empty if its own text does not show any.
    size: int


def _normal(path: Path) -> Path:
    """One spelling for a path: the one that tokens and reports have."""
    return Path(shown(path, Path()))


class _Tree:
    """The scanned files, the headers that they include, and the macros that those define."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.skipped: list[Skipped] = []
        self.scanned: dict[Path, _Outline] = {}
        self._macros_using: defaultdict[str, set[str]] = defaultdict(set)
        self._by_name: defaultdict[str, list[Path]] = defaultdict(list)
        self._outside = functools.cache(self._read_outside)
        self._guess = functools.cache(self._guess_folder)
        self.includes = functools.cache(self._includes)
        for found in walk(paths):
            if isinstance(found, Skipped):
                self.skipped.append(found)
                continue
            path = _normal(found)
            try:
                self.scanned[path] = self._read(path)
                self._by_name[path.name].append(path)
            except UsageError as error:
                self.skipped.append(skipped_file(path, "It" + str(error).removeprefix(str(path))))

    def _read(self, path: Path) -> _Outline:
        text = source_text(path)
        for name, body in _DEFINE.findall(text):
            for word in _WORD.findall(body):
                self._macros_using[word].add(name)
        language = ""
        if path.suffix.lower() == ".metal" or _METAL.search(text):
            language = "metal"
        if path.suffix.lower() != ".metal" and any(word in text for word in DEVICE_WORDS):
            language = "cuda"
        includes = tuple((name, mark == '"') for mark, name in _INCLUDE.findall(text))
        return _Outline(includes, language, len(text))

    def _read_outside(self, path: Path) -> _Outline:
        try:
            return self._read(path)
        except UsageError:  # The compiler says so, if it matters.
            return _Outline((), "", 0)

    def _guess_folder(self, name: str, beside: Path) -> Path | None:
        """The folder to add for a header: one above its user, or the only one that has it."""
        for folder in Path(os.path.abspath(beside)).parents:
            if os.path.isfile(folder / name):
                return _normal(folder)
        parts = Path(name).parts
        named = self._by_name.get(Path(name).name, [])
        if len(found := [path for path in named if path.parts[-len(parts) :] == parts]) == 1:
            return Path(*found[0].parts[: -len(parts)])
        return None

    def _includes(self, path: Path, folders: tuple[Path, ...]) -> list[tuple[Path, Path | None]]:
        """The headers that a file includes, each with the folder that must be added for it."""
        found: list[tuple[Path, Path | None]] = []
        for name, is_quoted in (self.scanned.get(path) or self._outside(path)).includes:
            places = (path.parent, *folders) if is_quoted else folders
            if header := next(filter(os.path.isfile, (own / name for own in places)), None):
                found.append((_normal(header), None))
            elif is_quoted and (folder := self._guess(name, path.parent)):
                found.append((_normal(folder / name), folder))
        return found

    def reached(self, path: Path, folders: tuple[Path, ...], seen: set[Path]) -> Iterator[Path]:
        """A file and what it includes at any depth, except for those in `seen`, which it joins."""
        waiting = [path]
        while waiting:
            if (file := waiting.pop()) not in seen:
                seen.add(file)
                yield file
                waiting += [header for header, _ in reversed(self.includes(file, folders))]

    def cuda_files(self) -> set[Path]:
        """The scanned files that name __device__ or __global__, or a macro that leads to one."""
        macros: set[str] = set()
        words = set(DEVICE_WORDS)
        while words := {name for w in words for name in self._macros_using.get(w, ())} - macros:
            macros |= words

        def uses_macro(path: Path) -> bool:
            try:
                return bool(macros) and not macros.isdisjoint(_WORD.findall(source_text(path)))
            except UsageError:  # It has changed since it was read.
                return False

        return {
            path
            for path, own in self.scanned.items()
            if own.language == "cuda" or (not own.language and uses_macro(path))
        }


class Planner:
    """Makes the units of a scan. `options` are the keys that the command was given."""

    def __init__(
        self,
        options: Mapping[str, Any],
        modes: Sequence[Mode],
        tell: Callable[[str], None],
    ) -> None:
        self._folders = tuple(map(_normal, options.get("include_dirs", ())))
        self._defines = tuple(options.get("defines", ()))
        self._chosen_modes = tuple(modes)
        self._command = functools.cache(Databases(tell).command)
        self._project_modes = {mode.flags: mode for mode in BUILT_IN_MODES.values()}
        for folder in self._folders:
            if not folder.is_dir():
                raise UsageError(f"The include folder {folder} does not exist.")

    def _modes(self, command: Command | None, language: str) -> tuple[Mode, ...]:
        """Those that were asked for, or else the project's own, or else precise and fast."""
        if self._chosen_modes or not command or language != "cuda":
            return self._chosen_modes or tuple(BUILT_IN_MODES.values())
        if command.flags not in self._project_modes:
            number = len(self._project_modes) - len(BUILT_IN_MODES) + 1
            name = "project" if number == 1 else f"project{number}"
            self._project_modes[command.flags] = Mode(name, command.flags)
        return (self._project_modes[command.flags],)

    def _given_folders(self, path: Path, language: str) -> tuple[Path, ...]:
        command = self._command(path, language) or Command()
        return (*self._folders, *map(_normal, command.folders))

    def _unit(self, tree: _Tree, path: Path, language: str, files: Sequence[Path]) -> Unit:
        command, given = self._command(path, language), self._given_folders(path, language)
        own = command or Command()
        headers = tree.reached(path, given, set())
        added = [folder for file in headers for _, folder in tree.includes(file, given) if folder]
        return Unit(
            path,
            language,
            tuple(files),
            (*map(_normal, own.first_includes), path),
            tuple(dict.fromkeys([*given, *added])),
            (*own.defines, *self._defines),
            self._modes(command, language),
        )

    def plan(self, paths: Sequence[Path]) -> tuple[list[Unit], list[Skipped]]:
        """The units, and the files that cannot be read."""
        tree = _Tree(paths)
        languages = {path: UNIT_SUFFIXES.get(path.suffix.lower(), "") for path in tree.scanned}
        mains = [path for path, language in languages.items() if language]
        seen: set[Path] = set()
        for path in mains:  # This reads the macros of the headers outside the scanned paths.
            list(tree.reached(path, self._given_folders(path, languages[path]), seen))
        for path in tree.scanned:
            list(tree.reached(path, self._folders, seen))
        cuda = tree.cuda_files()
        # A header goes to the smallest file that has to be compiled anyway.
        mains.sort(key=lambda path: (path not in cuda, languages[path], tree.scanned[path].size))
        units, taken = [], set(mains)
        for path in mains:
            taken.remove(path)
            language = languages[path]
            reached = tree.reached(path, self._given_folders(path, language), taken)
            wanted = cuda if language == "cuda" else tree.scanned
            if files := [file for file in reached if file in wanted]:
                units.append(self._unit(tree, path, language, files))
        audited = {file for unit in units for file in unit.files}
        for path, outline in tree.scanned.items():
            language = "cuda" if path in cuda else outline.language
            if language and path not in audited:
                units.append(self._unit(tree, path, language, [path]))
        return sorted(units, key=lambda unit: unit.path), tree.skipped
