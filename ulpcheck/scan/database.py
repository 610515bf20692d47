"""Takes a file's flags from the compile_commands.json that its project's build wrote."""

import json
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.errors import UsageError
from ulpcheck.model.files import decode, read_at_most
from ulpcheck.model.flags import FAST_MATH, math_switches
from ulpcheck.toolchain import flags as nvcc_flags
from ulpcheck.toolchain.includes import read_text

NAME = "compile_commands.json"
_MAX_BYTES = 256 << 20
_OPTIONS_FILE = ("--options-file", "-optf")
_CLANG = {
    "-ffast-math": "--use_fast_math",
    "-fgpu-flush-denormals-to-zero": "--ftz=true",
    "-ffp-contract=off": "--fmad=false",
}
_NEW_STANDARDS = {"c++20": "c++20", "gnu++20": "c++20", "c++2a": "c++20", "c++23": "c++20"}


@dataclass(frozen=True)
class Command:
    """What a compile command means to device code."""

    folders: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    first_includes: tuple[Path, ...] = ()
    flags: tuple[str, ...] = ()  # Those that change arithmetic or the language.


def _split(text: str) -> list[str]:
    # On Windows a backslash separates folders.
    return shlex.split(text.replace("\\", "/") if os.name == "nt" else text)


def _with_options_files(words: Sequence[str], directory: Path) -> Iterator[str]:
    """The words, with those of each file of options in its place. CMake puts -I in one."""
    rest = iter(words)
    for word in rest:
        name, _, value = word.partition("=")
        if name in _OPTIONS_FILE or word.startswith("@"):
            file = directory / (word[1:] if word[0] == "@" else value or next(rest, ""))
            yield from _split(read_text(file)) if os.path.isfile(file) else ()
        else:
            yield word


def _arithmetic(words: Sequence[str]) -> list[str]:
    """The fewest flags that set the same switches of float arithmetic."""
    switches = math_switches(words)
    fast = [f"--{FAST_MATH}"] if switches[FAST_MATH] else []
    implied = math_switches(fast)
    return fast + [f"--{n}={str(on).lower()}" for n, on in switches.items() if on != implied[n]]


def _command(words: Sequence[str], directory: Path) -> Command:
    words = [_CLANG.get(word, word) for word in _with_options_files(words, directory)]
    folders, files, standard = [], [], []
    defines: dict[str, str] = {}
    for flag in nvcc_flags.read_flags(words):
        if flag.name in nvcc_flags.FOLDERS:
            folders += [directory / name for name in flag.value.split(",")]
        elif flag.name in nvcc_flags.FILES:
            files.append(directory / flag.value)
        elif flag.name == "std" and flag.value in _NEW_STANDARDS:
            standard = [f"--std={_NEW_STANDARDS[flag.value]}"]
        for macro in nvcc_flags.macro_flags(flag):
            name = macro[2:].partition("=")[0]
            defines.pop(name, None)
            if macro.startswith("-D"):
                defines[name] = macro[2:]
    return Command(
        tuple(filter(os.path.isdir, folders)),
        tuple(defines.values()),
        tuple(filter(os.path.isfile, files)),
        (*_arithmetic(words), *standard),
    )


class _Database:
    def __init__(self, path: Path) -> None:
        # Each file's folder of work and its command, by its real path.
        self._entries: dict[Path, tuple[Path, str | list[str]]] = {}
        for entry in json.loads(decode(read_at_most(path, _MAX_BYTES, "is over 256 MiB."))):
            directory = path.parent / entry.get("directory", "")
            written = entry.get("arguments") or entry.get("command")
            if not (written and entry.get("file")):
                raise ValueError('each entry needs a "file", and a "command" or "arguments".')
            file = Path(os.path.realpath(directory / entry["file"]))
            self._entries.setdefault(file, (directory, written))
        cuda = [file for file in reversed(self._entries) if file.suffix == ".cu"]
        self._cuda_under = {folder: file for file in cuda for folder in file.parents}

    def command(self, path: Path, language: str) -> Command | None:
        """The file's own. A CUDA file that is not listed borrows that of the nearest that is."""
        file = source = Path(os.path.realpath(path))
        if file not in self._entries:
            nearest = (self._cuda_under[own] for own in file.parents if own in self._cuda_under)
            source = next(nearest, file) if language == "cuda" else file
        if source not in self._entries:
            return None
        directory, written = self._entries[source]
        words = _split(written) if isinstance(written, str) else list(map(str, written))
        return _command(words, directory)


class Databases:
    """Finds each file's database: in a folder above it, or in the `build` folder of one."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._by_folder: dict[Path, _Database | None] = {}

    def _above(self, folder: Path) -> _Database | None:
        if folder not in self._by_folder:
            self._by_folder[folder] = self._find(folder)
        return self._by_folder[folder]

    def _find(self, folder: Path) -> _Database | None:
        for path in filter(os.path.isfile, (folder / NAME, folder / "build" / NAME)):
            try:
                return _Database(path)
            except (UsageError, ValueError, LookupError, TypeError, AttributeError) as error:
                self._tell(f"{path} is not used, as it is not a list of commands: {error}")
        is_top = folder == folder.parent or os.path.exists(folder / ".git")
        return None if is_top else self._above(folder.parent)

    def command(self, path: Path, language: str) -> Command | None:
        database = self._above(Path(os.path.abspath(path)).parent)
        try:
            return database.command(path, language) if database else None
        except (UsageError, ValueError, TypeError) as error:
            self._tell(f"The command for {path} in {NAME} is not used: {error}")
            return None
