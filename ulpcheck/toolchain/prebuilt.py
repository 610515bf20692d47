"""PTX that another compiler made."""

from pathlib import Path

from ulpcheck.errors import UsageError, suggest
from ulpcheck.ptx import edit, outline
from ulpcheck.toolchain.includes import read_text
from ulpcheck.toolchain.nvrtc import Module, compile_source
from ulpcheck.toolchain.ptx_validity import read_ptx


def _assemblable(text: str, arch: str) -> str:
    """Lower the version to ours: an assembler refuses a newer one, whatever its instructions."""
    ours = outline.version(compile_source("", (), arch).ptx)
    return edit.with_version_at_most(text, ours) if ours else text


def _without_line_info(text: str) -> str:
    """Remove the paths, which would make one kernel's code differ between checkouts."""
    if "debug" in outline.target_words(text):
        return text
    return edit.without_line_info(text, keep_line_numbers=True).rstrip() + "\n"


def finished_module(
    text: str, entry: str, arch: str, assembler_options: str = "", *, lines: bool = False
) -> Module:
    """The module of one entry in another compiler's PTX."""
    text = _assemblable(text if lines else _without_line_info(text), arch)
    return Module(text, entry=entry, arch=arch, assembler_options=assembler_options)


def read_ptx_file(path: Path, entry: str, arch: str, *, lines: bool = False) -> Module:
    """Read a user's PTX, and choose its entry.

    `entry` may be empty if there is only one, and may be a mangled one's plain name.
    """
    # Compilers that hand over a C string leave its NUL at the end.
    text = read_text(path).rstrip("\0 \n") + "\n"
    if text.startswith(("\x7fELF", "P\ufffdU")):
        raise UsageError(f"{path} is machine code, not PTX. Compile with -ptx.")
    try:
        program = read_ptx(text)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    if not program.entries:
        raise UsageError(f"{path} has no .entry. Compile a kernel, not a device function.")
    # Itanium mangling, which Numba follows too, puts its length before each part of a name.
    parts = "".join(f"{len(part)}{part}" for part in entry.split("::"))
    matches = [
        name for name in program.entries if not entry or (name.startswith("_Z") and parts in name)
    ]
    if entry in program.entries:
        matches = [entry]
    if not matches:
        raise UsageError(f'{path} has no entry "{entry}". {suggest(entry, program.entries)}')
    if len(matches) > 1:
        raise UsageError(
            f"{path} has several entries, so name one in `entry`. {suggest('', matches)}"
        )
    return finished_module(text, matches[0], arch, lines=lines)
