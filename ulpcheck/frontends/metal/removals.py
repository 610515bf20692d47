"""Removes the functions that do not compile, in case the kernel never calls them.

A name reaches all of its overloads and every member of a class, so some code is kept that the
kernel does not need. A removed function stays declared as deleted. A call therefore chooses it as
before, and is an error: the kernel never runs another overload in its place.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ulpcheck.frontends.metal.diagnostics import Complaint, own_place
from ulpcheck.frontends.metal.program import spliced
from ulpcheck.frontends.metal.to_cuda import deleted
from ulpcheck.toolchain.cpp.outline import Declaration, Kind, split, with_members
from ulpcheck.toolchain.cpp.reach import words_in
from ulpcheck.toolchain.cpp.tokens import Token

_MISSING = re.compile(r"is undefined|is not a template|has no member")
_FOLLOWS_REMOVAL = re.compile(rf"deleted function|{_MISSING.pattern}")


def _lines(tokens: Sequence[Token], span: range) -> set[tuple[str, int]]:
    return {(token.file, token.line) for token in tokens[span.start : span.stop]}


@dataclass
class Removals:
    """The names that have been removed, each with the errors that it was removed for."""

    causes: dict[str, list[Complaint]] = field(default_factory=dict)

    def causes_of(self, complaints: Sequence[Complaint]) -> list[Complaint]:
        """The complaints, with the first cause in place of each that follows from a removal."""
        found = []
        for each in complaints:
            words = re.findall(r"operator\W+?(?=\()|\w+", each.message)
            removed = [word for word in words if word in self.causes]
            follows = removed and _FOLLOWS_REMOVAL.search(each.message)
            found += self.causes[removed[-1]] if follows else [each]
        return found

    def without_broken(self, tokens: list[Token], complaints: Sequence[Complaint]) -> list[Token]:
        """The tokens without each function that has an error, or that takes an unknown type."""
        top = split(tokens)
        edits: dict[int, tuple[int, list[Token]]] = {}
        causes: dict[str, list[Complaint]] = {}
        for each in with_members(top):
            lines = _lines(tokens, each.span)
            own = [
                one for one in complaints if own_place(one) in lines and _is_in(one, tokens, each)
            ]
            if not own:
                continue
            # A specialization stays, since its template would take its place in silence.
            is_plain = each in top and each.kind is Kind.OTHER and each.template is None
            unknown = {name for one in own for name in _unknown_names(one)}
            if unknown.intersection(words_in(tokens, each.span if is_plain else each.parameters)):
                edits[each.span.start] = (each.span.stop, [])
            elif each.kind is Kind.FUNCTION and each.body:
                edits.update([deleted(tokens, each)])
            else:
                continue
            causes.setdefault(each.name, []).extend(self.causes_of(own))
        self.causes |= causes
        return spliced(tokens, edits)


def _unknown_names(complaint: Complaint) -> list[str]:
    if not _MISSING.search(complaint.message):
        return []
    return re.findall(r'"(\w+)"', complaint.message)[-1:] or complaint.message.split()[:1]


def _is_in(complaint: Complaint, tokens: Sequence[Token], declaration: Declaration) -> bool:
    """Whether an error may be in a declaration on its line. One macro may put many there."""
    return set(words_in(tokens, declaration.span)).issuperset(_unknown_names(complaint))
