"""Words the compiler's errors in terms of the user's Metal, and not of its translation."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ulpcheck.frontends.metal.to_cuda import NAMESPACE, OWN
from ulpcheck.toolchain.diagnostics import MOST_ERRORS
from ulpcheck.toolchain.nvrtc import MAIN_FILE

_ERROR = re.compile(
    r"^(?P<file>\S.*?)\((?P<line>\d+)\): (?:catastrophic )?error(?: #[\w-]+)?: (?P<message>.*)"
    r"(?P<details>(?:\n[ \t].*)*)",
    re.MULTILINE,
)
_CALLER = re.compile(r"\bat line (\d+)(?: of (.*))?$", re.MULTILINE)
_LONGEST_LINE = 400
_HINTS = {
    r'"double\d?" is undefined': "Metal has no double.",
    r'"(simdgroup_|texture|sampler|tensor|imageblock)\w*" is (undefined|not a template)': (
        "The model of Metal has no SIMD-group matrices, textures or tensors."
    ),
    rf'"{OWN}\w+" is undefined|has no member "{OWN}': "Metal's library has no such function.",
    r'identifier "(un)?pack_\w+" is undefined': "The model of Metal has no pack functions.",
    r"it is a deleted function": (
        "The model cannot choose between overloads that differ only in address space."
    ),
}


@dataclass(frozen=True)
class Complaint:
    """One of the compiler's errors."""

    file: str
    line: int
    message: str
    details: str  # The lines that follow it.


def is_generated(file: str) -> bool:
    """Whether a file is ulpcheck's and not the user's."""
    return file.startswith("ulpcheck/") or file == MAIN_FILE


def complaints_in(log: str) -> list[Complaint]:
    found = _ERROR.finditer(log)
    return [Complaint(m["file"], int(m["line"]), m["message"], m["details"]) for m in found]


def places_of(complaint: Complaint) -> list[tuple[str, int]]:
    """The error's own file and line, and those of the calls of templates that led there."""
    callers = ((file or complaint.file, int(n)) for n, file in _CALLER.findall(complaint.details))
    return [(complaint.file, complaint.line), *callers]


def own_place(complaint: Complaint) -> tuple[str, int] | None:
    """The user's line, which for an error inside a library's template is that of the call."""
    return next((place for place in places_of(complaint) if not is_generated(place[0])), None)


def _plain(message: str) -> str:
    return re.sub(rf"{NAMESPACE}::(metal::)?|{OWN}", "", message)[:_LONGEST_LINE]


def described(
    complaints: Sequence[Complaint], texts: Mapping[str, str], unset: Sequence[str]
) -> str:
    """The first error on each of the user's lines, with the line as it is written.

    `unset` names the function constants that have no value.
    """
    hints = _HINTS | {
        f'"{name}" is undefined': f"It is a function constant. Give it a value: -D {name}=VALUE."
        for name in unset
    }
    placed = [(own_place(each), each) for each in complaints]
    by_place: dict[tuple[str, int] | None, Complaint] = {}
    for place, each in placed:
        # Beside an error in the user's code, one in generated code is only its echo.
        if place or not any(other for other, _ in placed):
            by_place.setdefault(place, each)
    lines = []
    for place, each in list(by_place.items())[:MOST_ERRORS]:
        file, line = place or ("entry", 1)
        lines.append(f"{file}({line}): error: {_plain(each.message)}")
        for text in texts.get(file, "").split("\n")[line - 1 : line]:
            lines.append(f"  {text.strip()[:_LONGEST_LINE]}")
        lines += re.findall(r"(?m)^ *?( {2}argument types are: .*)", _plain(each.details))
        lines += (f"  {hint}" for sign, hint in hints.items() if re.search(sign, each.message))
    if len(by_place) > MOST_ERRORS:
        lines.append(f"... and {len(by_place) - MOST_ERRORS} more.")
    return "\n".join(lines)
