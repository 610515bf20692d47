"""Splits preprocessed tokens into declarations, by their brackets alone.

It needs no grammar and no types, so it also reads Metal, and code whose headers are missing.
"""

import enum
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.tokens import Token, is_directive, is_name


class Kind(enum.Enum):
    FUNCTION = enum.auto()  # With a body or without.
    CLASS = enum.auto()  # A struct, class or union.
    OTHER = enum.auto()  # A variable, an alias, an enum, a `using`, a static_assert.


@dataclass(frozen=True, eq=False)
class Declaration:
    """One statement outside any function. Its ranges are indices into the tokens."""

    kind: Kind
    name: str  # Such as "gelu" or "operator+". Empty if it declares nothing.
    names: frozenset[str]  # Every name that it may declare, and the class of an outside member.
    scope: tuple[str, ...]  # The namespaces and classes around it, outermost first.
    span: range
    name_at: int
    template: range | None = None  # Between the brackets of `template <...>`.
    parameters: range = range(0)  # Between a function's parentheses.
    body: range = range(0)  # With its braces.
    members: tuple["Declaration", ...] = ()


CLASS_KEYS = ("struct", "class", "union", "enum")
_ACCESS = ("public", "private", "protected")
# Words whose parentheses are no function's parameters.
_ATTRIBUTE = re.compile(
    r"alignas|decltype|noexcept|throw|requires|explicit|sizeof|typeof|asm|static_assert|__declspec"
    r"|__(attribute|align|builtin_align|launch_bounds|cluster_dims|maxnreg|typeof|location|asm)__"
)
_KEYWORD = re.compile(
    r"void|bool|char|short|int|long|float|double|unsigned|signed|auto|const|volatile|final"
    r"|typedef|static|extern|inline|constexpr|template"
)
_MACRO_NAME = re.compile(r"[A-Z_][A-Z0-9_]+")


class _Splitter(Brackets):
    def within(self, at: int, end: int, scope: tuple[str, ...]) -> Iterator[Declaration]:
        words = self.words
        while at < end:
            if words[at] == ";" or is_directive(self.tokens[at]):
                at += 1
            elif words[at] in _ACCESS and words[at + 1] == ":":
                at += 2
            elif block := self._block(at):
                brace, names = block
                yield from self.within(brace + 1, self.partners[brace], (*scope, *names))
                at = self.after(brace)
            else:
                found = self._statement(at, end, scope)
                yield found
                at = found.span.stop

    def _block(self, at: int) -> tuple[int, list[str]] | None:
        """The brace and the names of a namespace or an `extern "C" {` that begins here."""
        words = self.words
        if words[at] == "extern" and words[at + 1][:1] == '"' and words[at + 2] == "{":
            return at + 2, []
        if words[at] == "inline":
            at += 1
        if words[at] != "namespace":
            return None
        names = []
        while words[at := self.after(at)] not in ("{", "=", ";", ""):
            if is_name(words[at]) and words[at + 1] != "(":
                names.append(words[at])
        return (at, names) if words[at] == "{" else None

    def _is_macro_call(self, at: int, scope: tuple[str, ...]) -> bool:
        """Whether a line is one call of an unknown macro, which needs no semicolon."""
        if not _MACRO_NAME.fullmatch(self.words[at]) or self.words[at] in scope:
            return False
        if self.words[at + 1] != "(" or _ATTRIBUTE.fullmatch(self.words[at]):
            return False
        end = self.after(at + 1)
        return is_name(self.words[end]) and self.tokens[end].line != self.tokens[end - 1].line

    def _statement(self, start: int, end: int, scope: tuple[str, ...]) -> Declaration:
        words = self.words
        if self._is_macro_call(start, scope):
            span = range(start, self.after(start + 1))
            return Declaration(
                Kind.OTHER, "", frozenset(words[start : start + 1]), scope, span, start
            )
        head: list[int] = []  # Its tokens outside all brackets, and each opening bracket.
        template = None
        call = name_at = None  # Where a function's parameters open, and where its name is.
        body = range(0)
        has_value = has_initializers = False
        at = start
        while at < end and words[at] != ";":
            word, before = words[at], words[head[-1]] if head else ""
            following = self.after(at)
            if word == words[start] == "template" and head and template is None and before != "::":
                at -= 1  # Metal lets an explicit instantiation go without its semicolon.
                break
            if word == "<" and is_name(before) and (closed := self.after_angles(at)):
                if before == "template" and template is None:
                    template = range(at + 1, closed - 1)
                at = closed
                continue
            if word == "operator" and call is None and not has_value:
                call, name_at = at + 2, at
                while call < end and words[call] != "(":
                    call += 1
                following = call
            elif word == "=":
                has_value = True
            elif word == ":" and call is not None:
                has_initializers = True
            elif word == "(" and not has_value and not has_initializers:
                if self._opens_parameters(head, at) and (
                    call is None or words[at - 1] != "operator"
                ):
                    is_first = call is None or _MACRO_NAME.fullmatch(words[name_at or start])
                    call, name_at = (at, head[-1]) if is_first else (call, name_at)
            elif word == "{" and not has_value:
                if call is not None and not (has_initializers and is_name(before)):
                    body = range(at, following)
                    at = following - 1
                    break
                if call is None and not body:
                    body = range(at, following)
            head.append(at)
            at = following
        span = range(start, min(at + 1, end))
        if call is not None and name_at is not None and words[start] not in ("typedef", "using"):
            name = words[name_at]
            if name == "operator":
                name = "".join(words[name_at:call])
            names = {name, *self._function_names(head, call)}
            parameters = range(call + 1, self.after(call) - 1)
            return Declaration(
                Kind.FUNCTION,
                name,
                frozenset(names),
                scope,
                span,
                name_at,
                template,
                parameters,
                body,
            )
        return self._other(head, scope, span, template, body)

    def _opens_parameters(self, head: Sequence[int], at: int) -> bool:
        before = [self.words[index] for index in head[-2:]]
        if not before or not is_name(before[-1]) or self.words[at + 1] in ("*", "&"):
            return False
        if _ATTRIBUTE.fullmatch(before[-1]) or _KEYWORD.fullmatch(before[-1]):
            return False
        return before[0] not in CLASS_KEYS  # As in `struct ALIGNED(16) Pack`.

    def _function_names(self, head: Sequence[int], call: int) -> Iterator[str]:
        """The class in `A::f()`, and the other names in `float f(int), g(int), h;`."""
        before = [self.words[at] for at in head if at < call]
        if before[-2:-1] == ["~"]:
            before.pop(-2)
        if before[-2:-1] == ["::"] and len(before) > 2:
            yield before[-3]
        later = [self.words[at] for at in head if at > call]
        if ":" not in later:
            yield from (name for comma, name in pairwise(later) if comma == "," and is_name(name))

    def _other(
        self,
        head: Sequence[int],
        scope: tuple[str, ...],
        span: range,
        template: range | None,
        body: range,
    ) -> Declaration:
        words = self.words
        outer = [words[at] for at in head]
        key = next((word for word in outer if word in CLASS_KEYS), "")
        named = []
        is_value = is_base = False
        for at, after in zip(head, [*outer[1:], ";"], strict=False):
            word = words[at]
            is_value = word == "=" or (is_value and word != ",")
            is_base = (word == ":" and bool(key)) or (is_base and word != "{")
            if is_value or is_base:
                continue
            if word == "(" and words[at + 1] in ("*", "&"):  # A pointer to a function or array.
                named += [i for i in range(at, self.after(at)) if is_name(words[i])][-1:]
            elif is_name(word) and not (_KEYWORD.fullmatch(word) or _ATTRIBUTE.fullmatch(word)):
                ends_name = after in ("=", ",", ";", "[", "{", ":", "(", "final")
                if word not in CLASS_KEYS and (ends_name or _ATTRIBUTE.fullmatch(after)):
                    named.append(at)
        if outer[:2] == ["using", "namespace"]:
            named = []
        names = {words[at] for at in named}
        name_at = named[0] if named else span.start
        name = words[name_at] if named else ""
        if key == "enum":
            names |= {words[at + 1] for at in body if words[at] in ("{", ",")} - {"}"}
        is_class = key not in ("", "enum") and bool(body or outer[-2:-1] == [key])
        inner = self.within(body.start + 1, body.stop - 1, (*scope, name)) if is_class else ()
        kind = Kind.CLASS if is_class else Kind.OTHER
        return Declaration(
            kind,
            name,
            frozenset(names),
            scope,
            span,
            name_at,
            template,
            range(0),
            body,
            tuple(inner),
        )


def split(tokens: Sequence[Token]) -> list[Declaration]:
    """The declarations of every namespace, in order. Those of a class are its `members`."""
    return list(_Splitter(tokens).within(0, len(tokens), ()))


def with_members(declarations: Sequence[Declaration]) -> Iterator[Declaration]:
    """The declarations, with each class followed by its members."""
    for declaration in declarations:
        yield declaration
        yield from with_members(declaration.members)
