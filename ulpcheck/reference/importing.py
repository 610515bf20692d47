"""Imports a user's callable."""

import contextlib
import hashlib
import importlib
import importlib.util
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from ulpcheck.errors import UsageError, suggest
from ulpcheck.reference.stale_modules import check_modules

CALLABLE = re.compile(r"\s*(.+\.py|[\w.]+)\s*:\s*([\w.]+)\s*")

_SOURCE = "__ulpcheck_source__"  # The attribute that holds the text of a module's file.
_IMPORTING = threading.RLock()
_EDITING_PATH = threading.Lock()


@dataclass(frozen=True)
class Imported:
    """A user's callable. While it runs it can import its neighbours, which are in `folders`."""

    function: Callable[..., Any]
    folders: tuple[Path, ...] = ()

    def __call__(self, *arguments: Any) -> Any:
        with on_path(self.folders):
            return self.function(*arguments)


@contextlib.contextmanager
def on_path(folders: Sequence[Path]) -> Iterator[None]:
    """Put folders at the end of sys.path for a block, where they hide no installed library."""
    entries = [str(folder) for folder in folders]
    with _EDITING_PATH:
        sys.path.extend(entries)
    try:
        yield
    finally:
        for entry in entries:
            with _EDITING_PATH:
                # Another thread may be searching the list, so it is replaced and not shortened.
                # An earlier copy of the entry is the user's, or that of a call still running.
                backwards = sys.path[::-1]
                if entry in backwards:
                    backwards.remove(entry)
                sys.path = backwards[::-1]


def import_callable(text: str, directory: Path | None = None) -> Imported:
    """Import `module:name` or `file.py:name`, looking in `directory` and the current folder."""
    match = CALLABLE.fullmatch(text)
    if not match:
        raise UsageError(f'"{text}" is not of the form module:callable or file.py:callable.')
    source, path = match.groups()
    folders = [folder.resolve() for folder in (directory, Path()) if folder is not None]
    folders = list(dict.fromkeys(folders))
    file = _find_file(source, folders)
    top = source.partition(".")[0]
    nearby = [file.parent] if file else [f for f in folders if any(f.glob(f"{top}*"))]
    with _IMPORTING, on_path(nearby):
        found: Any = _import(source, file, folders)
        for name in path.split("."):
            if not hasattr(found, name):
                public = [n for n in dir(found) if not n.startswith("_")]
                hint = suggest(name, public) if public else ""
                raise UsageError(f'{source} has no "{path}". {hint}'.strip())
            found = getattr(found, name)
    if not callable(found):
        raise UsageError(f"{text} is a {type(found).__name__}, which cannot be called.")
    return Imported(found, tuple(nearby))


def _find_file(source: str, folders: list[Path]) -> Path | None:
    """The file that `source` names in one of the folders. A module may be installed instead."""
    is_file = source.endswith(".py")
    relative = source if is_file else f"{source}.py"
    file = next((f / relative for f in folders if (f / relative).is_file()), None)
    if is_file and file is None:
        raise UsageError(f"There is no file {source} in {' or '.join(map(str, folders))}.")
    return file


def _import(source: str, file: Path | None, folders: list[Path]) -> ModuleType:
    importlib.invalidate_caches()
    try:
        module = _import_file(file) if file else importlib.import_module(source)
    except (Exception, SystemExit) as error:  # The user's code can raise anything.
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if missing and f"{source}.".startswith(f"{missing}."):
            places = " or ".join(map(str, folders))
            raise UsageError(f'No module "{source}" is installed, or in {places}.') from None
        raise UsageError(f"Importing {source} failed: {type(error).__name__}: {error}") from error
    check_modules(source, file, [file.parent, *folders] if file else folders)
    return module


def _import_file(file: Path) -> ModuleType:
    """Run a file as a module, or return the module that was made from the same text before."""
    # The name includes the path, so that two projects' files of one name stay apart.
    name = f"{file.stem}_{hashlib.sha256(bytes(file.resolve())).hexdigest()[:8]}"
    text = file.read_bytes()
    if getattr(sys.modules.get(name), "__dict__", {}).get(_SOURCE) != text:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Bytecode is checked by size and by the second, and would miss a quick edit.
            exec(compile(text, file, "exec", dont_inherit=True), vars(sys.modules[name]))
        except BaseException:
            del sys.modules[name]
            raise
        setattr(sys.modules[name], _SOURCE, text)
    return sys.modules[name]
