"""Where Metal puts each number of a type in a buffer.

It needs no compiler, so it serves on a Mac too. The model's build checks the size that it finds.
"""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ulpcheck.errors import UsageError
from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.conditions import value_of
from ulpcheck.toolchain.cpp.outline import Declaration, Kind
from ulpcheck.toolchain.cpp.tokens import Token, is_name, spelling, tokenize

Bindings = Mapping[str, Sequence[Token]]  # The arguments of a template, by name.

# Each scalar type, by the word with which `args` casts to it.
_SCALARS = {
    "f32": "float",
    "f16": "half",
    "bf16": "bfloat",
    "i8": "bool char uchar int8_t uint8_t",
    "i16": "short ushort int16_t uint16_t",
    "i32": "int uint int32_t uint32_t unsigned signed",
    "i64": "long ulong int64_t uint64_t size_t ptrdiff_t",
}
_CASTS = {name: cast for cast, names in _SCALARS.items() for name in names.split()}
_VECTOR = re.compile(r"(?P<packed>packed_)?(?P<element>[a-z]+)(?:(?P<columns>[234])x)?(?P<n>[234])")
_QUALIFIERS = ("const", "volatile", "struct", "typename", "typedef", "metal", "::", "constant")
_MOST_NUMBERS = 4096


@dataclass(frozen=True)
class Field:
    name: str  # Such as "shape[1]" or "scale.x". Empty if the whole type is one number.
    offset: int
    cast: str  # Such as "f32" or "i64".

    @property
    def size(self) -> int:
        return int(self.cast.lstrip("ibf")) // 8


@dataclass(frozen=True)
class Layout:
    size: int
    alignment: int
    fields: tuple[Field, ...]

    def at(self, offset: int, name: str) -> Iterator[Field]:
        """Its fields, where it is a part of something larger."""
        for field in self.fields:
            dot = "." if field.name[:1].isalpha() or field.name[:1] == "_" else ""
            yield Field(f"{name}{dot}{field.name}", offset + field.offset, field.cast)

    def times(self, count: int) -> "Layout":
        """The layout of an array of these."""
        if not 0 < count * len(self.fields) <= _MOST_NUMBERS:
            raise UsageError(f"`args` can fill a buffer of 1 to {_MOST_NUMBERS:,} numbers.")
        fields = (field for i in range(count) for field in self.at(i * self.size, f"[{i}]"))
        return Layout(count * self.size, self.alignment, tuple(fields))


def _scalar(cast: str) -> Layout:
    field = Field("", 0, cast)
    return Layout(field.size, field.size, (field,))


def _vector(element: Layout, count: int, is_packed: bool) -> Layout:
    fields = (next(element.at(i * element.size, "xyzw"[i % 4])) for i in range(count))
    size = element.size * (4 if count == 3 and not is_packed else count)
    return Layout(size, element.alignment if is_packed else size, tuple(fields))


def substituted(tokens: Sequence[Token], bindings: Bindings) -> list[Token]:
    return [new for token in tokens for new in bindings.get(token.text, [token])]


def bind(code: Brackets, template: range, arguments: Sequence[Sequence[Token]]) -> Bindings | None:
    """A template's arguments by name, with its defaults. None if there are too few or too many."""
    parameters = code.items(template)
    if len(arguments) > len(parameters):
        return None
    bindings: dict[str, Sequence[Token]] = {}
    for position, span in enumerate(parameters):
        equals = next((at for at in code.outer(span) if code.words[at] == "="), span.stop)
        default = substituted(code.tokens[equals + 1 : span.stop], bindings)
        value = arguments[position] if position < len(arguments) else default
        if not value:
            return None
        if is_name(name := code.words[equals - 1]) and equals - span.start > 1:
            bindings[name] = value
    return bindings


@dataclass(frozen=True)
class Types:
    """The types and integer constants that a program declares."""

    code: Brackets
    declarations: Sequence[Declaration]

    def _declaring(self, name: str) -> Iterator[Declaration]:
        return (e for e in self.declarations if name in e.names and e.kind is not Kind.FUNCTION)

    def _constant(self, name: str) -> int:
        """The value of a named constant, or of a member of an enum."""
        code = self.code
        for each in self._declaring(name):
            is_enum = "enum" in code.words[each.span.start : each.span.start + 2]
            value = -1
            for item in code.items(each.body[1:-1] if is_enum else each.span[:-1]):
                equals = next((at for at in code.outer(item) if code.words[at] == "="), item.stop)
                is_given = equals < item.stop
                value = self.integer(code.tokens[equals + 1 : item.stop]) if is_given else value + 1
                if code.words[equals - 1] == name and (is_given or is_enum):
                    return value
        raise ValueError(name)

    def integer(self, tokens: Sequence[Token]) -> int:
        """The value of a constant expression."""
        words = [token.text for token in [*tokens, Token("")]]
        plain = [w for w, after in itertools.pairwise(words) if "::" not in (w, after)]
        try:
            return value_of([str(self._constant(w)) if is_name(w) else w for w in plain])
        except (ValueError, RecursionError):
            raise UsageError(f"ulpcheck cannot work out the number {spelling(tokens)}.") from None

    def layout(self, written: Sequence[Token]) -> Layout:
        tokens = [token for token in written if token.text not in _QUALIFIERS]
        code = Brackets(tokens)
        opening = code.words.index("<") if "<" in code.words else len(tokens)
        names = code.words[:opening]
        arguments = [
            tokens[item.start : item.stop]
            for item in code.items(range(opening + 1, len(tokens) - 1))
        ]
        if names and all(name in _CASTS for name in names):
            sized = [name for name in names if name not in ("unsigned", "signed", "int")]
            return _scalar(_CASTS[(sized or names)[0]])
        name = names[-1] if names else ""
        if (vector := _VECTOR.fullmatch(name)) and vector["element"] in _CASTS:
            element = _scalar(_CASTS[vector["element"]])
            column = _vector(element, int(vector["n"]), bool(vector["packed"]))
            return column.times(int(vector["columns"])) if vector["columns"] else column
        for each in self._declaring(name):
            bindings = bind(self.code, each.template or range(0), arguments)
            if bindings is not None and (found := self._declared(each, bindings)):
                return found
        if name in ("vec", "packed_vec", "array") and len(arguments) == 2:
            element, count = self.layout(arguments[0]), self.integer(arguments[1])
            return (
                element.times(count) if name == "array" else _vector(element, count, name != "vec")
            )
        raise UsageError(f"ulpcheck cannot work out the layout of {spelling(written)}.")

    def _declared(self, each: Declaration, bindings: Bindings) -> Layout | None:
        """The layout of a struct, an enum or an alias. None if it is only declared."""
        code = self.code
        head = code.words[each.span.start : each.body.start if each.body else each.span.stop]
        tail = code.tokens[each.span.start : each.span.stop - 1]
        if "enum" in head:
            base = head[head.index(":") + 1 :] if ":" in head else ["int"]
            return self.layout(tokenize(" ".join(base)))
        if each.kind is Kind.CLASS and each.body:
            is_plain = not {"union", ":"} & set(head)
            return self._struct(each, bindings) if is_plain else None
        if "using" in head and "=" in head:
            return self.layout(
                substituted(code.tokens[each.name_at + 2 : each.span.stop - 1], bindings)
            )
        if "typedef" in head and tail[-2].text != tail[-1].text:
            return self.layout(tail[:-1])
        return None

    def _members(self, member: Declaration, bindings: Bindings) -> Iterator[tuple[str, Layout]]:
        """The names and layouts in a line such as `int a, b[2];`."""
        code = self.code
        element = None
        for item in code.items(member.span[:-1]):
            outer = list(code.outer(item))
            end = next((at for at in outer if code.words[at] in ("[", "=", "{")), item.stop)
            if any(code.words[at] in ("*", "&", ":") for at in outer if at < end):
                written = spelling(code.tokens[item.start : item.stop])
                raise UsageError(f"`args` cannot fill the member {written}.")
            element = element or self.layout(
                substituted(code.tokens[item.start : end - 1], bindings)
            )
            layout = element
            for at in reversed([at for at in outer if code.words[at] == "["]):
                length = code.tokens[at + 1 : code.after(at) - 1]
                layout = layout.times(self.integer(substituted(length, bindings)))
            yield code.words[end - 1], layout

    def _struct(self, declaration: Declaration, bindings: Bindings) -> Layout:
        inner = replace(self, declarations=[*declaration.members, *self.declarations])
        fields: list[Field] = []
        end, alignment = 0, 1
        for member in declaration.members:
            words = set(self.code.words[member.span.start : member.name_at + 1])
            if member.kind is not Kind.OTHER or words & {"static", "using", "typedef", "enum"}:
                continue
            for name, layout in inner._members(member, bindings):
                start = end + -end % layout.alignment
                fields += layout.at(start, name)
                end, alignment = start + layout.size, max(alignment, layout.alignment)
        head = range(declaration.span.start, declaration.body.start)
        for at in (at for at in head if self.code.words[at] == "alignas"):
            asked = self.code.tokens[at + 2 : self.code.after(at + 1) - 1]
            alignment = max(alignment, self.integer(substituted(asked, bindings)))
        return Layout(end + -end % alignment, alignment, tuple(fields))
