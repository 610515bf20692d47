"""The words for kernels that could not be audited."""

from collections.abc import Sequence

from ulpcheck.model.result import Skipped
from ulpcheck.report.wording.text import brief, listed, printable


def title(skipped: Skipped) -> str:
    return " · ".join(filter(None, [brief(skipped.name), skipped.dtype, "not audited"]))


def reason_lines(skipped: Skipped) -> list[str]:
    """The reason, line by line, since a compiler's message points at columns."""
    return [printable(line) for line in skipped.reason.splitlines()]


def sentence(skipped: Sequence[Skipped]) -> str:
    names = dict.fromkeys(" at ".join(filter(None, [brief(s.name), s.dtype])) for s in skipped)
    return f"Could not audit {listed(list(names))}."
