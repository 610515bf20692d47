"""Mends the code that fails only because `half`, `bfloat` and the library are C++ here.

In Metal they are built in. Only a compiler knows an expression's type, so each repair is
made on the line that it complains of, and gives what Metal's own rules give.
"""

import re
from collections.abc import Iterator, Sequence

from ulpcheck.frontends.metal.diagnostics import Complaint
from ulpcheck.frontends.metal.program import moved_to, spliced
from ulpcheck.frontends.metal.to_cuda import swizzle
from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.outline import Kind, split
from ulpcheck.toolchain.cpp.tokens import Token, is_name, tokenize

_HELPERS = "metal::ulpcheck::"
_OVERLOADED = re.compile(r'more than one instance of overloaded function "(?:[^"]*::)?(\w+)"')
_NO_SWIZZLE = re.compile(r'vec<.*" has no member "([xyzw]{2,4}|[rgba]{2,4})"')
_ENDS_OPERAND = (",", ";", ")", "]", "}", "")


def _operand_end(code: Brackets, start: int) -> int:
    """Where a branch of a conditional ends."""
    nested = 0
    for at in code.outer(range(start, len(code.tokens))):
        word = code.words[at]
        if word in _ENDS_OPERAND or (word == ":" and not nested):
            return at
        nested += (word == "?") - (word == ":")
    return len(code.tokens)


def _is_on(tokens: Sequence[Token], complaint: Complaint) -> bool:
    return any((token.file, token.line) == (complaint.file, complaint.line) for token in tokens)


def _written(place: Token, *parts: str | Sequence[Token]) -> Iterator[Token]:
    for part in parts:
        yield from moved_to(place, tokenize(part)) if isinstance(part, str) else part


def _is_repaired(tokens: Sequence[Token]) -> bool:
    return "".join(token.text for token in tokens[:4]) == _HELPERS


def _with_common_branches(tokens: list[Token], complaint: Complaint) -> list[Token]:
    """In `c ? 0 : h`, convert both branches to their common type."""
    marks = [at for at, token in enumerate(tokens) if token.text == "?"]
    code = Brackets(tokens)
    for at in reversed(marks):
        colon = _operand_end(code, at + 1)
        end = _operand_end(code, colon + 1)
        first, second = tokens[at + 1 : colon], tokens[colon + 1 : end]
        if code.words[colon] != ":" or not _is_on(tokens[at:end], complaint) or _is_repaired(first):
            continue
        call = [
            *_written(
                tokens[at], f"{_HELPERS}branch<decltype(", first, "), decltype(", second, ")>("
            )
        ]
        branches = _written(tokens[at], call, first, ") :", call, second, ")")
        tokens = [*tokens[: at + 1], *branches, *tokens[end:]]
        code = Brackets(tokens)
    return tokens


def _with_widened_arguments(
    tokens: list[Token], complaint: Complaint, name: str, narrow: str
) -> list[Token]:
    """In `f(h)`, prefer the overload for float to one for a class that can be made from `h`."""
    calls = [
        at for at, token in enumerate(tokens) if token.text == name and _is_on([token], complaint)
    ]
    for at in reversed(calls):
        code = Brackets(tokens)
        if code.words[at + 1] != "(" or code.words[code.after(at + 1)] == "{":
            continue
        for item in reversed(code.items(range(at + 2, code.after(at + 1) - 1))):
            argument, call = tokens[item.start : item.stop], f"{_HELPERS}widened<metal::{narrow}>("
            if not _is_repaired(argument):
                widened = _written(tokens[at], call, argument, ")")
                tokens = [*tokens[: item.start], *widened, *tokens[item.stop :]]
    return tokens


def _with_swizzles(tokens: list[Token], complaint: Complaint, name: str) -> list[Token]:
    """Read `.xy` on a line as a swizzle, though one of the user's structs has such a member."""
    edits = {
        at: (at + 1, list(_written(token, swizzle(name, tokens[at + 1].text))))
        for at, token in enumerate(tokens)
        if token.text == name and tokens[at - 1].text in (".", "->") and _is_on([token], complaint)
    }
    return spliced(tokens, edits)


def _uses(code: Brackets, span: range, name: str) -> Iterator[int]:
    """Where a declaration reads a global name, until it declares one of its own."""
    for at in (at for at in span if code.words[at] == name):
        before = code.words[at - 1]
        if is_name(before) and before != "return":
            return
        if before not in (".", "->"):
            yield at


def _with_computed_constant(tokens: list[Token], complaint: Complaint) -> list[Token]:
    """Make a function of a constant that calls a built-in, as `k = 1 / sqrt(2.0)` does."""
    code = Brackets(tokens)
    declarations = split(tokens)
    for number, each in enumerate(declarations):
        at, end = each.name_at, each.span.stop
        head = code.words[each.span.start : at]
        is_constant = each.kind is Kind.OTHER and "constexpr" in head and code.words[at + 1] == "="
        is_alone = len(code.items(each.span)) == 1
        if not (is_constant and is_alone and _is_on(tokens[at:end], complaint)):
            continue
        edits = {
            use: (use + 1, list(_written(tokens[use], f"{each.name}()")))
            for later in declarations[number + 1 :]
            for use in _uses(code, later.span, each.name)
        }
        constexpr = each.span.start + head.index("constexpr")
        body = _written(tokens[at], "() { return", tokens[at + 2 : end], "}")
        edits |= {constexpr: (constexpr + 1, []), at + 1: (end, list(body))}
        return spliced(tokens, edits)
    return tokens


def repaired(tokens: list[Token], complaints: Sequence[Complaint]) -> list[Token]:
    """The tokens with each complaint that is of these kinds settled."""
    for complaint in complaints:
        if complaint.message.startswith('ambiguous "?" operation'):
            tokens = _with_common_branches(tokens, complaint)
        elif complaint.message.startswith("expression must have a constant value"):
            tokens = _with_computed_constant(tokens, complaint)
        elif member := _NO_SWIZZLE.search(complaint.message):
            tokens = _with_swizzles(tokens, complaint, member[1])
        elif overloaded := _OVERLOADED.match(complaint.message):
            candidates, _, given = complaint.details.partition("argument types are:")
            for narrow in re.findall(r"\b(half|bfloat)\b", given.partition("\n")[0]):
                # With an overload for the narrow type, widening might not be what Metal does.
                if not re.search(rf"\b{narrow}\b(?![^\n(]*\])", candidates):
                    tokens = _with_widened_arguments(tokens, complaint, overloaded[1], narrow)
    return tokens
