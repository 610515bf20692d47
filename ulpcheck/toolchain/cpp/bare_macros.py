"""Finds the macros of a missing header that only decorate code, such as `API` in `API float f()`.

Such a name stands where C++ allows neither a type nor a value, so it must be a macro.
"""

import re
from collections.abc import Iterator, Sequence

from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.tokens import Token, is_directive, is_name

_MACRO = re.compile(r"_*[A-Z][A-Z0-9_]+|__[a-z_]+__")
_SPECIFIER = re.compile(
    r"const|volatile|static|extern|inline|constexpr|consteval|friend|virtual|explicit|typedef"
    r"|__(device|host|global|shared|constant|managed|grid_constant|restrict|noinline|forceinline"
    r"|inline|extension)(__)?"
)
_COMPILERS_OWN = re.compile(
    r"__(attribute|align|builtin_align|launch_bounds|cluster_dims|maxnreg|typeof|location|asm"
    r"|volatile|const|signed)__"
)
_TYPE = re.compile(r"void|bool|char|short|int|long|float|double|unsigned|signed|auto")
_CLASS_KEYS = ("struct", "class", "union", "enum")
_OPENERS = ("template", "namespace", "using", "typename", "for", "while", *_CLASS_KEYS)
_NO_DECLARATOR = ("final", "operator", "and", "or", "xor")
_BOUNDARIES = ("", ";", "{", "}")


class _Finder(Brackets):
    def _after_name(self, at: int) -> int:
        """The index after a name such as `a::b<int>::c`."""
        while True:
            at += 1
            if self.words[at] == "<":
                at = self.after_angles(at) or at
            if self.words[at] != "::" or not is_name(self.words[at + 1]):
                return at
            at += 1

    def _past_specifiers(self, at: int) -> int:
        while True:
            if _SPECIFIER.fullmatch(self.words[at]):
                at += 1
            elif _COMPILERS_OWN.fullmatch(self.words[at]):
                at = self.after(at + 1)
            else:
                return at

    def _starts_code(self, at: int) -> bool:
        """Whether a whole declaration, with a type of its own, or a loop starts here."""
        word = self.words[at := self._past_specifiers(at)]
        if _TYPE.fullmatch(word) or word in _OPENERS:
            return True
        if not is_name(word) or word in _NO_DECLARATOR:
            return False
        after = self.words[self._past_specifiers(self._after_name(at))]
        return after in ("*", "&", "&&") or (is_name(after) and after not in _NO_DECLARATOR)

    def _follows_a_type(self, at: int) -> bool:
        while _SPECIFIER.fullmatch(word := self.words[at - 1]):
            at -= 1
        return word in ("*", "&", *_CLASS_KEYS) or bool(_TYPE.fullmatch(word))

    def _before(self, at: int) -> str:
        while at and is_directive(self.tokens[at - 1]):
            at -= 1
        return self.words[at - 1]

    def _is_bare(self, at: int, end: int) -> bool:
        following = self.words[end]
        is_first = self._before(at) in (*_BOUNDARIES, ")", "else")
        if end > at + 1 and is_first:
            # With arguments it may be a statement, or a whole declaration on a line of its own.
            is_loop = following == "for" and "UNROLL" in self.words[at]
            is_same_line = bool(following) and self.tokens[end].line == self.tokens[end - 1].line
            return is_loop or (is_same_line and following in ("__global__", "__device__"))
        if is_first and (following in ("", "}") or is_directive(self.tokens[end])):
            return self._before(at) in ("", ";", "}")
        if self._follows_a_type(at):
            return is_name(following) and not (
                _SPECIFIER.fullmatch(following)
                or _COMPILERS_OWN.fullmatch(following)
                or following in _NO_DECLARATOR
                or _MACRO.fullmatch(following)
            )
        return self._starts_code(end)

    def uses(self) -> Iterator[tuple[str, range, bool]]:
        """Each name that looks like a macro, its tokens, and whether it cannot be anything else."""
        words = self.words
        declared = {
            words[at + 1]
            for at in range(len(self.tokens))
            if words[at] in ("typename", "using", *_CLASS_KEYS)
            and (words[at + 2] == "final" or not (is_name(words[at + 2]) or words[at + 2] == "("))
        }
        for at, token in enumerate(self.tokens):
            word = token.text
            if not _MACRO.fullmatch(word) or word in declared:
                continue
            if not (_SPECIFIER.fullmatch(word) or _COMPILERS_OWN.fullmatch(word)):
                end = self.after(at + 1) if words[at + 1] == "(" else at + 1
                yield word, range(at, end), self._is_bare(at, end)


def bare_macros(tokens: Sequence[Token]) -> dict[str, list[range]]:
    """Each such macro, with all its uses. A use includes its arguments."""
    uses = list(_Finder(tokens).uses())
    has_arguments = {name: len(span) > 1 for name, span, is_bare in uses if is_bare}
    found: dict[str, list[range]] = {name: [] for name in has_arguments}
    for name, span, _ in uses:
        if name in found:
            found[name].append(span if has_arguments[name] else span[:1])
    return found
