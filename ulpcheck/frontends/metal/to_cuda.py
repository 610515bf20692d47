"""Rewrites Metal's tokens as CUDA C++, each on the line that it came from.

The result goes inside the namespace NAMESPACE, where the stand-in for Metal's library hides
CUDA's own `exp`, `float4` and the like.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from ulpcheck.frontends.metal.attributes import SUPPLIED, attributes_in, opens_attributes
from ulpcheck.frontends.metal.program import moved_to, spliced
from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.outline import Declaration, Kind, split, with_members
from ulpcheck.toolchain.cpp.tokens import Token, is_name, tokenize

NAMESPACE = "ulpcheck_metal"
# Put before each name that CUDA has and Metal lacks. A shader that relies on CUDA's `expm1` must
# fail to compile, as it does on a Mac, and one that defines its own must get its own.
OWN = "ulpcheck_own_"

_ONLY_IN_CUDA = re.compile(
    r"(expm1|log1p|erf|erfc|erfcx|erfc?inv|r?cbrt|r?hypot|[lt]gamma|logb|remainder|remquo|scalbl?n"
    r"|nearbyint|l?lrint|l?lround|normcdf(inv)?|[jy][01n]|cyl_bessel_i[01]|nan|fdivide|sincospi)f?"
    r"|(exp(2|10)?|log(2|10)?|a?(sin|cos|tan)h?|atan2|(sin|cos)pi|sincos|pow|r?sqrt|fabs|floor|ceil"
    r"|trunc|rint|round|fma|fmax|fmin|fmod|fdim|copysign|ldexp|frexp|modf|nextafter|ilogb)f"
    r"|__[a-z]+\d*f|__[fdh][a-z]+_r[nzud]|double\d?|threadIdx|blockIdx|blockDim|gridDim|ulpcheck"
)
_FLOAT = re.compile(
    r"(?P<digits>(\d+\.\d*|\.\d+)(e[-+]?\d+)?|\d+e[-+]?\d+|0x[\da-f.]+p[-+]?\d+)(?P<suffix>h|bf)?",
    re.IGNORECASE,
)
_NARROW = {"h": "half", "bf": "bfloat"}
_SWIZZLE = re.compile(r"[xyzw]{2,4}|[rgba]{2,4}")
_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=")
_ENDS_TYPE = ("*", "&", "&&", ";", "=", "[", "(", ")", ",", "{", ">", ">>", "")
_SPECIALIZED = ("numeric_limits", "_numeric_limits_impl")
_CLANG_BUILT_IN = re.compile(r"__builtin_(ctz|clz|popcount|inff|huge_valf|nanf)")
_SET_TO_ZERO = re.compile(r"=0(\.0*[fh]?)?\}")
_KEPT_PRAGMAS = ("#pragma unroll", "#pragma pack")
_BEFORE_OPERANDS = (*_ASSIGNMENTS, "return", "(", "{", ",", "?", ":", "+", "-", "*", "/")
_BEFORE_GLOBAL_NAMES = ("return", "else", "case", "const", "using", "typename")

Edit = tuple[int, str]  # Where the tokens that it replaces end, and their new text.


def swizzle(name: str, following: str) -> str:
    """The call that stands for the member `name` of a vector, before the word `following`."""
    lanes = ", ".join(str("xyzwrgba".index(letter) % 4) for letter in name)
    method = "assigned" if following in _ASSIGNMENTS else "swizzle"
    return f"{method}(metal::ulpcheck::Pick<{lanes}>())"


class _Translator(Brackets):
    def __init__(self, tokens: Sequence[Token]) -> None:
        super().__init__(tokens)
        declarations = split(tokens)
        # Clang lets a library's template be specialized through `using namespace`.
        self.specializing = {
            each.name_at for each in declarations if each.name in _SPECIALIZED and not each.scope
        }
        self.initializers: dict[int, str] = {}  # The `=` of each threadgroup variable that has one.
        members = (each for outer in declarations for each in with_members(outer.members))
        self.member_names = {name for each in members for name in each.names}
        self.in_parentheses: list[bool] = []  # For each token, by the innermost bracket.
        opened = [""]
        for word in self.words:
            self.in_parentheses.append(opened[-1] == "(")
            if word in ("(", "{"):
                opened.append(word)
            elif word in (")", "}") and opened[1:]:
                opened.pop()

    def _specifiers(self, at: int) -> tuple[list[str], str]:
        """The words of the type around a token, and the mark that ends them."""
        start = at
        while start and (is_name(self.words[start - 1]) or self.words[start - 1] == "::"):
            start -= 1
        rest = self.outer(range(at, len(self.tokens) + 1))
        end = next(index for index in rest if self.words[index] in _ENDS_TYPE)
        return self.words[start:end], self.words[end]

    def _qualifies_method(self, at: int) -> bool:
        before = self.words[at - 2] if self.words[at - 1] == "const" else self.words[at - 1]
        return before == ")" and self.words[at + 1] in (
            "{",
            ";",
            ":",
            "=",
            "->",
            "const",
            "noexcept",
        )

    def _constant(self, at: int) -> str:
        words, mark = self._specifiers(at)
        is_variable = mark in ("=", "[", "{") and not self.in_parentheses[at]
        is_aliased = bool({"typedef", "using"} & set(words))
        if is_variable and not is_aliased and self.words[at - 1] != "*":
            return "" if "constexpr" in words else "constexpr"
        return "" if "const" in words else "const"

    def _threadgroup(self, at: int) -> str:
        words, mark = self._specifiers(at)
        is_variable = mark in (";", "[", ",", "=") and not self.in_parentheses[at]
        if not is_variable or "typedef" in words or self.words[at - 1] in ("=", "<", ","):
            return ""
        rest = self.outer(range(at, len(self.tokens) + 1))
        end = next(index for index in rest if self.words[index] in ("=", ";", ""))
        if self.words[end] == "=":
            self.initializers[end] = words[-1]
        return "__shared__"

    def _swizzle(self, at: int) -> Edit | None:
        is_swizzle = self.words[at] not in self.member_names and self.words[at - 1] in (".", "->")
        return (at + 1, swizzle(self.words[at], self.words[at + 1])) if is_swizzle else None

    def _is_range_of_zeros(self, at: int) -> bool:
        """Whether these braces are like `{[0 ... n] = 0}`, which only GCC and Clang have."""
        end = self.after(at + 1)
        if self.words[at + 1] != "[" or "..." not in self.words[at:end]:
            return False
        return bool(_SET_TO_ZERO.fullmatch("".join(self.words[end : self.after(at)])))

    def _is_compound_literal(self, at: int) -> bool:
        """Whether `(Type){...}` begins here, which Clang takes from C."""
        before, words = self.words[at - 1], self.words[at + 1 : at + 4]
        opens_operand = before in _BEFORE_OPERANDS and self.words[at - 2] != "operator"
        return opens_operand and is_name(words[0]) and words[1:] == [")", "{"]

    def edit(self, at: int) -> Edit | None:
        word, before = self.words[at], self.words[at - 1]
        spaces: dict[str, Callable[[int], str]] = {
            "constant": self._constant,
            "threadgroup": self._threadgroup,
        }
        if opens_attributes(self, at):
            return self.after(at), ""
        if word == "{" and self._is_range_of_zeros(at):
            return self.after(at), "{}"
        if word == "(" and self._is_compound_literal(at):
            return at + 3, self.words[at + 1]
        if _CLANG_BUILT_IN.fullmatch(word):
            return at + 1, f"metal::ulpcheck::{word.strip('_')}"
        if at in self.initializers:
            return at + 1, f"; metal::ulpcheck::initialized({self.initializers[at]}) ="
        if at in self.specializing and before != "::" and self.words[at + 1] == "<":
            return at + 1, f"metal::{word}"
        if word in ("kernel", "device", "thread", "__extension__"):
            return at + 1, ""
        if word in spaces:
            return at + 1, "" if self._qualifies_method(at) else spaces[word](at)
        if word.startswith("#pragma") and not word.startswith(_KEPT_PRAGMAS):
            return at + 1, ""
        if number := _FLOAT.fullmatch(word):
            narrow = _NARROW.get((number["suffix"] or "").lower())
            return at + 1, f"metal::{narrow}({number['digits']}f)" if narrow else f"{word}f"
        if _ONLY_IN_CUDA.fullmatch(word):
            return at + 1, OWN + word
        if _SWIZZLE.fullmatch(word):
            return self._swizzle(at)
        follows_scope = before in (">", ">>") or (
            is_name(before) and before not in _BEFORE_GLOBAL_NAMES
        )
        if word == "::" and not follows_scope and self.words[at + 1] != "type":
            return at + 1, f"::{NAMESPACE}::"
        return None


def deleted(tokens: Sequence[Token], function: Declaration) -> tuple[int, tuple[int, list[Token]]]:
    """The edit that declares a function as deleted, in place of its body."""
    end = function.parameters.stop + 1
    end += tokens[end].text == "const"
    return end, (function.span.stop, moved_to(tokens[end - 1], tokenize("= delete;")))


def _twins(code: Brackets, declarations: Sequence[Declaration]) -> Iterator[list[Declaration]]:
    """Each set of functions or specializations that differed only in address spaces."""
    by_head = defaultdict(list)
    for each in declarations:
        yield from _twins(code, each.members)
        if each.kind is Kind.FUNCTION:
            end = each.parameters.stop + 1
            head = (*code.words[each.span.start : end], code.words[end] == "const")
            is_member = bool(each.scope) and code.words[each.span.stop - 2] == "default"
            if each.body or is_member:
                by_head[each.scope, head].append(each)
        elif each.kind is Kind.CLASS and each.template is not None:
            by_head[each.scope, tuple(code.words[each.span.start : each.span.stop])].append(each)
    yield from (same for same in by_head.values() if len(same) > 1)


def _without_twins(tokens: list[Token]) -> list[Token]:
    """Keep one of each set of twins. If they differ, a call cannot choose, and so is an error."""
    code = Brackets(tokens)
    edits: dict[int, tuple[int, list[Token]]] = {}
    for first, *others in _twins(code, split(tokens)):
        edits |= {each.span.start: (each.span.stop, []) for each in others}
        texts = {tuple(code.words[each.span.start : each.span.stop]) for each in (first, *others)}
        if len(texts) > 1 and first.body:
            edits.update([deleted(tokens, first)])
    return spliced(tokens, edits)


def _global_positions(code: Brackets) -> Iterator[tuple[Declaration, str]]:
    """Each global such as `uint i [[thread_position_in_grid]];`, and a constant in its place.

    It does not compile as that, so repairs.py makes a function of it.
    """
    for each in split(code.tokens):
        if each.kind is not Kind.OTHER:
            continue
        for name, attribute in attributes_in(code, each.span).items():
            if name in SUPPLIED:
                *head, variable = code.words[each.span.start : attribute.group.start]
                own = " ".join(word for word in head if word not in ("const", "static", "constant"))
                value = f"metal::ulpcheck::dimensions<{own}>({SUPPLIED[name]})"
                yield each, f"constexpr {own} {variable} = {value};"


def to_cuda(tokens: Sequence[Token]) -> list[Token]:
    translator = _Translator(tokens)
    edits = {}
    for at, token in enumerate(tokens):
        if edit := translator.edit(at):
            edits[at] = (edit[0], moved_to(token, tokenize(edit[1])))
    for each, text in _global_positions(translator):
        edits[each.span.start] = (each.span.stop, moved_to(tokens[each.name_at], tokenize(text)))
    return _without_twins(spliced(tokens, edits))
