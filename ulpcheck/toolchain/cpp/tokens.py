"""Splits C++ into tokens that know their file and line, and writes tokens back as text."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple


class Token(NamedTuple):
    """One token, or a whole directive that is left for the compiler, such as `#pragma unroll`."""

    text: str
    file: str = ""
    line: int = 0
    spaced: bool = True  # White space comes before it.
    expanded_from: frozenset[str] = frozenset()  # The macros that may not expand it again.


_TOKEN = re.compile(
    r"""
    (?P<gap>(?:[^\S\n]+|//[^\n]*|/\*.*?\*/)*)
    (?P<token>
        \n
      | (?:u8|[uUL])?R"(?P<end>[^\s()\\]*)\(.*?\)(?P=end)"
      | (?:u8|[uUL])?(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')\w*
      | \.?\d(?:[eEpP][+-]|'\w|[\w.])*
      | [\w$]+
      | <<<|>>>|<<=|>>=|<=>|->\*|\.\.\.|::|->|\.\*|\+\+|--|<<|>>|&&|\|\||\#\#|[-+*/%&|^!=<>]=
      | \S
    )""",
    re.VERBOSE | re.DOTALL,
)
_CONTINUED = re.compile(r"(?:\\[ \t]*\n[^\n]*?)+(?<!\\)$", re.MULTILINE)
_CONTINUATION = re.compile(r"\\[ \t]*\n")
_MOST_BLANK_LINES = 8  # A longer gap is written as a #line directive.


def is_name(text: str) -> bool:
    """Whether a token is an identifier or a keyword."""
    return text.isidentifier() or ("$" in text and text.replace("$", "_").isidentifier())


def is_directive(token: Token) -> bool:
    return token.text[0] == "#" and token.text not in ("#", "##")


def _joined(match: re.Match[str]) -> str:
    text, count = _CONTINUATION.subn("", match[0])
    return text + "\n" * count  # Later lines keep their numbers.


@functools.lru_cache(maxsize=256)
def logical_lines(text: str, file: str) -> tuple[tuple[Token, ...], ...]:
    """The tokens of each line that has any. A backslash or a comment may join several lines."""
    lines: list[tuple[Token, ...]] = []
    current: list[Token] = []
    number = 1
    for gap, word, _ in _TOKEN.findall(_CONTINUED.sub(_joined, text) + "\n"):
        if gap:
            number += gap.count("\n")
        if word != "\n":
            current.append(Token(word, file, number, bool(gap) or not current))
        elif current:
            lines.append(tuple(current))
            current = []
        number += word.count("\n")
    return tuple(lines)


def tokenize(text: str, file: str = "") -> list[Token]:
    return [token for line in logical_lines(text, file) for token in line]


def spelling(tokens: Iterable[Token]) -> str:
    """The tokens on one line, with a space wherever the source has white space."""
    return "".join(f" {token.text}" if token.spaced else token.text for token in tokens).strip()


def quoted(text: str) -> str:
    """A string literal that holds the text."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def render(tokens: Iterable[Token]) -> str:
    """Source text in which a compiler finds each token at the file and line that it came from."""
    pieces = []
    file, line = None, 0
    for token in tokens:
        if is_directive(token):
            pieces.append(f"\n{token.text}\n")
            file = None
            continue
        if token.file != file or not 0 <= token.line - line <= _MOST_BLANK_LINES:
            pieces.append(f"\n#line {max(token.line, 1)} {quoted(token.file)}\n")
        else:
            pieces.append("\n" * (token.line - line) or " ")
        pieces.append(token.text)
        file, line = token.file, token.line + token.text.count("\n")
    return "".join(pieces) + "\n"
