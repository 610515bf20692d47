"""Changes the text of a PTX module, and leaves the rest of it as it was.

Baselines hold a hash of what these functions return, so even their white space must not change.
"""

import re
from collections.abc import Callable, Iterable
from itertools import takewhile

from ulpcheck.ptx import outline
from ulpcheck.ptx.outline import TextSpan
from ulpcheck.ptx.reader import read
from ulpcheck.ptx.syntax import Instruction, Name
from ulpcheck.ptx.tokens import comments, scan, scan_for


def splice(text: str, edits: Iterable[tuple[TextSpan, str]]) -> str:
    """Put new text in place of each span. The spans must not overlap."""
    pieces, done = [], 0
    for span, new in sorted(edits):
        pieces += [text[done : span.start], new]
        done = span.end
    return "".join([*pieces, text[done:]])


def rewrite_instructions(text: str, rewrite: Callable[[Instruction, str], str]) -> str:
    """Replace each instruction with what `rewrite` makes of it and of its text, guard to `;`."""
    return splice(
        text,
        (
            (TextSpan(item.offset, item.end), rewrite(item, text[item.offset : item.end]))
            for item in read(text).instructions
        ),
    )


def _renamed(statement: str, old: str, new: str) -> str:
    """An instruction's text, with `new` for the `old` that its name begins with."""
    name = next(token for token in scan(statement) if f"{token[0]}.".startswith(f"{old}."))
    return splice(statement, [(TextSpan(name.start(), name.start() + len(old)), new)])


def with_explicit_rounding(text: str) -> str:
    """Add `.rn` to each product and sum that names no rounding, so that none may be fused."""

    def rounded(item: Instruction, statement: str) -> str:
        types = [word for word in item.modifiers if word not in ("ftz", "sat")]
        if item.opcode in ("mul", "add", "sub") and item.float_type and types[0] == item.float_type:
            return _renamed(statement, item.opcode, f"{item.opcode}.rn")
        return statement

    return rewrite_instructions(text, rounded)


def with_approximate_divide(text: str) -> str:
    """Turn each `div.full` into `div.approx`."""

    def approximate(item: Instruction, statement: str) -> str:
        if item.name.startswith("div.full."):
            return _renamed(statement, "div.full", "div.approx")
        return statement

    return rewrite_instructions(text, approximate)


def with_wrapped_shifts(text: str, chosen: Callable[[Instruction], bool]) -> str:
    """Take the count of each chosen 32-bit shift modulo 32. PTX would clamp it to 32."""

    def wrapped(item: Instruction, statement: str) -> str:
        is_shift = item.opcode in ("shl", "shr") and item.modifiers[-1].endswith("32")
        if not (is_shift and isinstance(item.operands[2], Name) and chosen(item)):
            return statement
        start, _, count = statement.removesuffix(";").rpartition(",")
        return f"{{ .reg .b32 count; and.b32 count,{count}, 31; {start}, count; }}"

    return rewrite_instructions(text, wrapped)


def without_line_info(text: str, *, keep_line_numbers: bool = False) -> str:
    """Remove the line information, which holds paths."""
    edits = []
    for span in outline.line_info(text):
        newlines = text.count("\n", *span) if keep_line_numbers else 0
        edits.append((span, "\n" * newlines))
    return splice(text, edits)


def with_version_at_most(text: str, newest: tuple[int, int]) -> str:
    """Lower the `.version` of the module to `newest`, if it is higher."""
    own = outline.version(text)
    if not own or own <= newest:
        return text
    return splice(text, [(outline.version_span(text), f".version {newest[0]}.{newest[1]}")])


def with_only_entry(text: str, entry: str) -> str:
    """Remove the other entries, so that an edit to one of them changes nothing in the result."""
    others = [(span, "") for name, span in outline.entries(text) if name != entry]
    if not others:
        return text
    text = splice(text, others)
    # The compiler's comments and blank lines would still show which entries were there.
    naming = [
        (TextSpan(len(text[: comment.start()].rstrip()), comment.end()), "")
        for comment in comments(text)
        if comment[0].startswith(("// .globl", "// .weak"))
    ]
    return re.sub(r"\n{2,}", "\n", splice(text, naming))


def with_only_export(text: str, name: str) -> str:
    """Make every function and variable but `name` private to the module."""
    edits = []
    for token in scan_for(text, *outline.LINKAGE):
        if token[0] in outline.LINKAGE:
            rest = (other[0] for other in scan(text, token.end()))
            if name not in takewhile(lambda word: word not in (";", "{"), rest):
                edits.append((TextSpan(*token.span()), ""))
    return splice(text, edits)


def without_debug_sections(text: str) -> str:
    """Remove the tables that -G puts at the end for a debugger. The lines stay."""
    tables = re.compile(r"^\s*\.section\s+\.debug_\w+\s*\{[^}]*\}", re.MULTILINE)
    return re.sub(r"(?m)^(\.target .*), debug$", r"\1", tables.sub("", text), count=1)
