"""Expands #ifdef, #define and #include. WGSL has none of them, but many projects add them."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.errors import UsageError
from ulpcheck.frontends.wgsl.declarations import without_comments
from ulpcheck.frontends.wgsl.module import Piece
from ulpcheck.toolchain.cpp.preprocess import Preprocessor
from ulpcheck.toolchain.cpp.tokens import Token, spelling

_DIRECTIVE = re.compile(r"^\s*#", re.MULTILINE)


@dataclass(frozen=True)
class Preprocessed:
    pieces: Sequence[Piece]
    defines: Sequence[str]  # Those that were not taken as macros.
    files: Sequence[Path] = ()  # Those that #include has read.


def _piece(file: str, tokens: Iterable[Token]) -> Piece:
    """Text that has each token on the line that it came from."""
    lines: list[str] = []
    for number, own in itertools.groupby(tokens, key=lambda token: token.line):
        lines += [""] * (number - len(lines))
        # Without a space, a macro for -1 after a minus would read as --.
        spaced = (token._replace(spaced=token.spaced or bool(token.expanded_from)) for token in own)
        lines[-1] += f" {spelling(spaced)}"
    return Piece(file, "\n".join(lines))


def _read(pieces: Sequence[Piece], defines: Iterable[str]) -> tuple[Preprocessor, list[Token]]:
    preprocessor = Preprocessor([], Path())
    preprocessor.define(defines)
    tokens = []
    for piece in pieces:
        preprocessor.folders = [Path(piece.name).parent]
        tokens += preprocessor.read(without_comments(piece.text), piece.name)
    return preprocessor, [token for token in tokens if not token.text.startswith("#")]


def preprocessed(pieces: Sequence[Piece], defines: Sequence[str]) -> Preprocessed:
    """The pieces after C's preprocessor, if any has a directive.

    A define is then a macro, unless it sets an override or the pieces do not have its name.
    """
    if not any(_DIRECTIVE.search(without_comments(piece.text)) for piece in pieces):
        return Preprocessed(pieces, defines)
    by_name = {define.partition("=")[0].strip(): define for define in defines}
    macros = {name: define for name, define in by_name.items() if name.isidentifier()}
    text = "\n".join(_read(pieces, macros.values())[0].texts.values())
    taken = set(re.findall(r"\w+", text)) - set(re.findall(r"\boverride\s+(\w+)", text))
    macros = {name: define for name, define in macros.items() if name in taken}
    preprocessor, tokens = _read(pieces, macros.values())
    for missing in preprocessor.missing:
        raise UsageError(
            f'{missing.file}:{missing.line}: cannot find "{missing.header}". ulpcheck reads the '
            "directives of C. For any others, include the file that your build makes of this."
        )
    return Preprocessed(
        [_piece(*group) for group in itertools.groupby(tokens, key=lambda token: token.file)],
        [define for name, define in by_name.items() if name not in macros],
        [path for path, own in preprocessor.files.items() if own is not None],
    )
