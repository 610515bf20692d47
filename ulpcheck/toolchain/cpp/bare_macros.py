"""Finds the macros of a missing header that only decorate code, such as `API` in `API float f()`.

Such a name stands where C++ allows neither a type nor a value, so it must be a macro.
"""

import re
from collections.abc import Iterator, Sequence

from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.outline import CLASS_KEYS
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
_OPENERS = ("template", "namespace", "using", "typename", "for", "while", *CLASS_KEYS)
_NO_DECLARATOR = ("final", "operator", "and", "or", "xor")
_STATEMENTS = ("return", "else", "do", "goto", "case")
_BEFORE_CONDITIONS = ("if", "for", "while", "switch", "constexpr")
_BOUNDARIES = ("", ";", "{", "}")


class _Finder(Brackets):
    def __init__(self, tokens: Sequence[Token]) -> None:
        super().__init__(tokens)
        self.openers = {closing: opening for opening, closing in self.partners.items()}
        self.types = {"half", "__half", "__nv_bfloat16", *self._declared_types()}

    def _declared_types(self) -> Iterator[str]:
        words = self.words
        for at, word in enumerate(words):
            if word == "typedef":
                while words[at] not in (";", ""):
                    at = self.after(at)
                named = words[at - 1]
            elif word in ("typename", "using", *CLASS_KEYS):
                after = words[at + 2]
                named = (
                    "" if after == "(" or (is_name(after) and after != "final") else words[at + 1]
                )
            else:
                continue
            if is_name(named):
                yield named

    def _is_candidate(self, word: str) -> bool:
        """Whether a word is spelt as macros are, and is neither a type nor the compiler's."""
        if not _MACRO.fullmatch(word) or word in self.types:
            return False
        return not (_SPECIFIER.fullmatch(word) or _COMPILERS_OWN.fullmatch(word))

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
        # A constructor and a conversion have no type before their names.
        if word in self.types and self.words[at + 1] == "(":
            return True
        if word == "operator":
            return is_name(self.words[at + 1]) and self.words[at + 1] not in ("new", "delete")
        if not is_name(word) or word in (*_NO_DECLARATOR, *_STATEMENTS):
            return False
        after = self.words[self._past_specifiers(self._after_name(at))]
        return after in ("*", "&", "&&") or (is_name(after) and after not in _NO_DECLARATOR)

    def _follows_a_type(self, at: int) -> bool:
        while _SPECIFIER.fullmatch(word := self.words[at - 1]) or self._is_candidate(word):
            at -= 1
        is_type = _TYPE.fullmatch(word) or word in self.types or word.endswith("_t")
        return bool(is_type) or word in ("*", "&", *CLASS_KEYS)

    def _precedes_a_name(self, at: int) -> bool:
        """Whether what starts here is more macros, if any, and then the name being declared."""
        while self._is_candidate(self.words[at]) and is_name(self.words[at + 1]):
            at += 1
        word = self.words[at]
        is_reserved = _SPECIFIER.fullmatch(word) or _COMPILERS_OWN.fullmatch(word)
        return is_name(word) and not (
            is_reserved or word in _NO_DECLARATOR or self._is_candidate(word)
        )

    def _ends_a_signature(self, at: int, end: int) -> bool:
        """Whether it stands between a function's parameters and its body."""
        last = at - 2 if self.words[at - 1] == "const" else at - 1
        if self.words[end] != "{" or self.words[last] != ")" or last not in self.openers:
            return False
        return self.words[self.openers[last] - 1] not in _BEFORE_CONDITIONS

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
            return self._precedes_a_name(end)
        return self._starts_code(end) or self._ends_a_signature(at, end)

    def uses(self) -> Iterator[tuple[str, range, bool]]:
        """Each name that looks like a macro, its tokens, and whether it cannot be anything else."""
        for at, word in enumerate(self.words):
            if self._is_candidate(word):
                end = self.after(at + 1) if self.words[at + 1] == "(" else at + 1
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
