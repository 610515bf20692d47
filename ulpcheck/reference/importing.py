"""Imports a user's callable."""

import hashlib
import importlib
import importlib.util
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ulpcheck.errors import UsageError, suggest
from ulpcheck.reference.stale_modules import check_modules

CALLABLE = re.compile(r"\s*(.+\.py|[\w.]+)\s*:\s*([\w.]+)\s*")

_IMPORTING = threading.RLock()
_TEXTS: dict[str, bytes] = {}  # What each module that was named as a file was made from.


def import_callable(text: str, directory: Path | None = None) -> Callable[..., Any]:
    """Import `module:name` or `file.py:name`, looking in `directory` and the current folder."""
    match = CALLABLE.fullmatch(text)
    if not match:
        raise UsageError(f'"{text}" is not of the form module:callable or file.py:callable.')
    source, path = match.groups()
    folders = [folder.resolve() for folder in (directory, Path()) if folder is not None]
    found: Any = _import(source, list(dict.fromkeys(folders)))
    for name in path.split("."):
        if not hasattr(found, name):
            public = [n for n in dir(found) if not n.startswith("_")]
            hint = suggest(name, public) if public else ""
            raise UsageError(f'{source} has no "{path}". {hint}'.strip())
        found = getattr(found, name)
    if not callable(found):
        raise UsageError(f"{text} is a {type(found).__name__}, which cannot be called.")
    function: Callable[..., Any] = found
    return function


def _import(source: str, folders: list[Path]) -> ModuleType:
    is_file = source.endswith(".py")
    relative = source if is_file else f"{source}.py"
    file = next((f / relative for f in folders if (f / relative).is_file()), None)
    places = " or ".join(map(str, folders))
    if is_file and file is None:
        raise UsageError(f"There is no file {source} in {places}.")
    with _IMPORTING:
        # They stay on the path, since the function may import its neighbours when it is called.
        top = source.partition(".")[0]
        nearby = [file.parent] if file else [f for f in folders if any(f.glob(f"{top}*"))]
        sys.path.extend(str(folder) for folder in nearby if str(folder) not in sys.path)
        importlib.invalidate_caches()
        try:
            module = _import_file(file) if file else importlib.import_module(source)
        except (Exception, SystemExit) as error:  # The user's code can raise anything.
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            if missing and f"{source}.".startswith(f"{missing}."):
                raise UsageError(f'No module "{source}" is installed, or in {places}.') from None
            raise UsageError(
                f"Importing {source} failed: {type(error).__name__}: {error}"
            ) from error
        check_modules(source, file, [file.parent, *folders] if file else folders)
        return module


def _import_file(file: Path) -> ModuleType:
    """Named after its path, so that two projects' files of one name stay apart."""
    name = f"{file.stem}_{hashlib.sha256(bytes(file.resolve())).hexdigest()[:8]}"
    text = file.read_bytes()
    if name not in sys.modules or _TEXTS.get(name) != text:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # Bytecode is checked by size and by the second, and would miss a quick edit.
            exec(compile(text, file, "exec", dont_inherit=True), vars(sys.modules[name]))
        except BaseException:
            del sys.modules[name]
            raise
        _TEXTS[name] = text
    return sys.modules[name]
