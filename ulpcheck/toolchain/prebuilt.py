"""PTX that another compiler made."""

import re
from pathlib import Path

from ulpcheck.errors import UsageError, suggest
from ulpcheck.ptx.reader import DEBUG_INFO, read
from ulpcheck.toolchain.includes import read_text
from ulpcheck.toolchain.nvrtc import Module, compile_source

_VERSION = re.compile(r"^[ \t]*\.version[ \t]+(\d+)\.(\d+)", re.MULTILINE)


def _assemblable(text: str, arch: str) -> str:
    """An assembler refuses a newer version outright, though it may know every instruction."""
    own, ours = _VERSION.search(text), _VERSION.search(compile_source("", (), arch).ptx)
    if own and ours and [*map(int, own.groups())] > [*map(int, ours.groups())]:
        return text.replace(own[0], ours[0], 1)
    return text


def _without_line_info(text: str) -> str:
    """It holds paths, which would make one kernel's code differ between checkouts."""
    if re.search(r"^\s*\.target\b.*\bdebug\b", text, re.MULTILINE):
        return text
    return DEBUG_INFO.sub(lambda found: "\n" * found[0].count("\n"), text).rstrip() + "\n"


def read_ptx_file(path: Path, entry: str, arch: str, *, lines: bool = False) -> Module:
    """`entry` may be empty if there is only one, and may be a mangled one's plain name."""
    # Compilers that hand over a C string leave its NUL at the end.
    text = read_text(path).rstrip("\0 \n") + "\n"
    if text.startswith(("\x7fELF", "P\ufffdU")):
        raise UsageError(f"{path} is machine code, not PTX. Compile with -ptx.")
    try:
        program = read(text)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    if not program.entries:
        raise UsageError(f"{path} has no .entry. Compile a kernel, not a device function.")
    # Itanium mangling, which Numba follows too, puts its length before each part of a name.
    parts = "".join(f"{len(part)}{part}" for part in entry.split("::"))
    matches = [
        name for name in program.entries if not entry or (name[:2] == "_Z" and parts in name)
    ]
    if entry in program.entries:
        matches = [entry]
    if not matches:
        raise UsageError(f'{path} has no entry "{entry}". {suggest(entry, program.entries)}')
    if len(matches) > 1:
        raise UsageError(
            f"{path} has several entries, so name one in `entry`. {suggest('', matches)}"
        )
    text = _assemblable(text if lines else _without_line_info(text), arch)
    return Module(text, entry=matches[0], arch=arch)
