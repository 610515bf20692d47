"""Refuses a callable whose modules, as Python has them, are not the project's files as they are.

Python keeps one module of each name for the life of a process. To reorder its path would shadow
other libraries, and to import a module again would repeat whatever that registers.
"""

import ast
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ulpcheck.errors import UsageError

# Each module's spec, which a reload replaces, and its file's state when it was first seen.
# It describes sys.modules, so it lasts as long as the process does.
_SEEN: dict[str, tuple[object, Path, object]] = {}


def contents(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except OSError:
        return None


def _imports(file: Path) -> Iterator[str]:
    """The top-level names that it imports, inside functions too."""
    try:
        nodes = list(ast.walk(ast.parse(contents(file) or b"")))
    except (SyntaxError, ValueError):  # Python reports it, if it is ever imported.
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _modules(top: str) -> Iterator[tuple[str, object, Path]]:
    """The name, spec and file of each module under `top`. One not yet imported has no spec."""
    if top not in sys.modules and (found := importlib.util.find_spec(top)) and found.origin:
        yield top, None, Path(found.origin)
    for name, module in sys.modules.copy().items():
        if name == top or name.startswith(f"{top}."):
            own = getattr(module, "__dict__", {})
            if isinstance(own.get("__file__"), str):
                yield name, own.get("__spec__"), Path(own["__file__"])


def _is_installed(file: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def _in_project(name: str, folders: Sequence[Path]) -> Path | None:
    place = name.replace(".", "/")
    files = (folder / end for folder in folders for end in (f"{place}/__init__.py", f"{place}.py"))
    return next((file for file in files if file.is_file()), None)


def _state(file: Path) -> object:
    """What an edit changes. Native code is not read, since it can be hundreds of megabytes."""
    if file.suffix == ".py":
        return contents(file)
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _check_unedited(name: str, spec: object, file: Path) -> None:
    now = _state(file)
    old_spec, old_file, before = _SEEN.get(name, (None, None, None))
    if spec and old_file == file and (old_spec is None or old_spec is spec) and now != before:
        raise UsageError(
            f"{file} was edited after Python imported it. Reload {name}, or start a new process."
        )
    _SEEN[name] = spec, file, now


def check_modules(source: str, file: Path | None, folders: Sequence[Path]) -> None:
    """Refuse a module, or a neighbour that its file imports, that is stale or hidden."""
    queue = list(dict.fromkeys(_imports(file))) if file else [source.partition(".")[0]]
    for top in queue:
        if top in sys.stdlib_module_names or top == "ulpcheck":
            continue
        # Asked once, since a library has a thousand modules and is seldom in the project.
        holders = [f for f in folders if (f / top).is_dir() or (f / f"{top}.py").is_file()]
        for name, spec, used in _modules(top):
            # In a package, `import torch` means the library even beside a torch.py.
            library = _is_installed(used)
            places = [f for f in holders if not (library and (f / "__init__.py").is_file())]
            own = _in_project(name, places)
            if own and own != file and contents(own) != contents(used):
                raise UsageError(
                    f'For "{name}" Python takes {used}, and not the project\'s {own}, which '
                    "differs. Put the project first on PYTHONPATH and audit it in a run of its "
                    "own, or rename one of them."
                )
            if not library:
                _check_unedited(name, spec, used)
            if file and name == top and used.suffix == ".py" and (own or not library):
                queue += sorted(set(_imports(used)) - set(queue))
