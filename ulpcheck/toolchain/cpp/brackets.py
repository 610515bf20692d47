"""Pairs the brackets among tokens, and steps over what they hold."""

from collections.abc import Iterator, Sequence

from ulpcheck.toolchain.cpp.macros import error_at
from ulpcheck.toolchain.cpp.tokens import Token, is_name

_CLOSING = {"(": ")", "[": "]", "{": "}"}


def _partners(tokens: Sequence[Token]) -> dict[int, int]:
    """Where each bracket is closed. One that is left open ends with the braces around it."""
    partners, opened = {}, []
    for at, token in enumerate(tokens):
        if token.text in _CLOSING:
            opened.append(at)
        elif token.text in (")", "]"):
            if opened and _CLOSING[tokens[opened[-1]].text] == token.text:
                partners[opened.pop()] = at
        elif token.text == "}":
            while opened and tokens[opened[-1]].text != "{":
                opened.pop()
            if not opened:
                raise error_at(token, 'this "}" closes nothing')
            partners[opened.pop()] = at
    for at in opened:
        if tokens[at].text == "{":
            raise error_at(tokens[at], 'this "{" is never closed')
    return partners


class Brackets:
    """Tokens with their brackets paired. Reading a little past their end gives empty words."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self.tokens = tokens
        self.words = [*(token.text for token in tokens), "", "", ""]
        self.partners = _partners(tokens)

    def after(self, at: int) -> int:
        """The index after a token, or after the group that it opens."""
        return self.partners.get(at, at) + 1

    def after_angles(self, at: int) -> int | None:
        """The index after the template brackets that open at `at`, if they are that."""
        depth = 0
        while (word := self.words[at]) not in ("", ";", "}", ")"):
            if word == "{" and not is_name(self.words[at - 1]) and self.words[at - 1] != ">":
                break
            if word == "<" and (not depth or is_name(self.words[at - 1])):
                depth += 1
            elif word in (">", ">>", ">>>"):
                depth -= len(word)
            at = self.after(at)
            if depth <= 0:
                return at
        return None

    def outer(self, span: range) -> Iterator[int]:
        """The tokens of a span that are inside no brackets, those of templates included."""
        at = span.start
        while at < span.stop:
            yield at
            opens_angles = self.words[at] == "<" and is_name(self.words[at - 1])
            closed = self.after_angles(at) if opens_angles else None
            at = closed if closed and closed <= span.stop else self.after(at)

    def items(self, span: range) -> list[range]:
        """The parts of a list between its commas."""
        commas = [at for at in self.outer(span) if self.words[at] == ","]
        starts = [span.start, *(at + 1 for at in commas)]
        return list(map(range, starts, [*commas, span.stop])) if span else []
