"""Trims a compiler's log to what it says about the user's own text."""

import re

from ulpcheck.toolchain.includes import stand_ins
from ulpcheck.toolchain.nvrtc import MAIN_FILE

MOST_ERRORS = 5
_LONGEST_LINE = 400
_PLACE = re.compile(r"(?P<file>\S.*?)(?:\((?P<line>\d+)\)|:(?P<row>\d+):\d+): (?P<what>.*)")
_NOISE = re.compile(
    r".*\d+ (catastrophic )?errors? detected|[Cc]ompilation terminated|Remark:|"
    r"Error limit reached|In file included|\s+from |nvrtc: warning|\s*$"
)
_NOT_ONE_KERNEL = "error: name one __global__ function, with its template arguments if it has any"
# NVRTC lists each overload in CUDA's own headers that it did not choose.
_LIBRARY_NOTE = re.compile(r"^\S.*\bcuda_\w+\.h(pp)?\(\d+\): note\b.*(\n[ \t].*)*", re.MULTILINE)
_LIBRARY_PLACE = re.compile(r" \(declared at line \d+ of [^\n]*\bcuda_\w+\.h(pp)?\)")
_MIXED = re.compile(r"operand types are: .*(__half|__nv_bfloat16)")
_CONVERT = "In f16 and bf16, convert the operands to one type, as in float(x) or __half(1)."
_BAD_FLAG = re.compile(r"nvrtc: error|nvcc fatal|[Cc]ommand-line error")


def blames_a_flag(log: str) -> bool:
    return bool(_BAD_FLAG.match(log))


def is_before_tail(log: str, key: str) -> bool:
    """Whether the log's first error is in the user's files, whatever code follows them."""
    first = re.search(r"^(\S.*?)[(:]\d+[):\d]*: [a-z ]*error.*((?:\n[ \t].*)*)", log, re.MULTILINE)
    if not first or "instantiation" in first[2]:
        return False
    return first[1] != key and not first[1].endswith(MAIN_FILE)


def tidy(log: str, key: str, text: str) -> str:
    """The log's first errors, without those that only echo them in generated code.

    `text` is the value of the config key `key`, and was compiled under that file name.
    """
    errors: list[list[str]] = []
    generated = False
    for line in _LIBRARY_PLACE.sub("", _LIBRARY_NOTE.sub("", log)).splitlines():
        if _NOISE.match(line):
            continue
        if not line[0].isspace():
            place = _PLACE.match(line)
            generated = place is not None and (
                place["file"].endswith(MAIN_FILE)
                or place["file"] in stand_ins()
                or (place["file"] == key and int(place["line"] or 0) > text.count("\n") + 1)
            )
            if place and generated:
                # After a first error, one in generated code is only its echo.
                if not errors:
                    what = _NOT_ONE_KERNEL if "ulpcheck_types" in line else place["what"]
                    errors.append([f"{key}: {what}", f"  {text}"])
                continue
            errors.append([])
        if errors and not generated and "ulpcheck_" not in line:
            errors[-1].append(line[:_LONGEST_LINE])
    lines = [line for error in errors[:MOST_ERRORS] for line in error]
    if len(errors) > MOST_ERRORS:
        lines.append(f"... and {len(errors) - MOST_ERRORS} more.")
    if "more than one operator" in log and _MIXED.search(log):
        lines.append(_CONVERT)
    return "\n".join(lines) or log
