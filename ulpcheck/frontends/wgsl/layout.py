"""Where WGSL puts each number of a type in a buffer, by the specification's "Memory Layout"."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ulpcheck.errors import UsageError
from ulpcheck.frontends.wgsl.declarations import Declarations, split_attributes, split_list

SCALAR_BYTES = {"f32": 4, "f16": 2, "i32": 4, "u32": 4, "bool": 4}

_SUFFIXES = {"f": "f32", "h": "f16", "i": "i32", "u": "u32"}
_SHAPED = re.compile(r"(?:vec|mat(?P<columns>[234])x)(?P<rows>[234])(?P<suffix>[fhiu]?)")


@dataclass(frozen=True)
class Member:
    name: str
    offset: int
    layout: "Layout"


@dataclass(frozen=True)
class Layout:
    """A scalar, a struct, or several of one `element`: a vector, a matrix or an array."""

    size: int
    align: int
    scalar: str = ""
    is_atomic: bool = False
    members: tuple[Member, ...] = ()
    element: "Layout | None" = None
    count: int = 0  # It is 0 for an array that is as long as its buffer.

    @property
    def stride(self) -> int:
        """The bytes from one of these to the next, in an array."""
        return _round_up(self.size, self.align)

    @property
    def unsized_array(self) -> "Layout | None":
        """The array that is as long as its buffer, if this is one or ends in one."""
        if self.members:
            return self.members[-1].layout.unsized_array
        return self if self.element and not self.count else None

    def numbers(self, name: str, offset: int = 0) -> Iterator[Member]:
        """Each scalar in it, in order."""
        if self.scalar:
            yield Member(name, offset, self)
        for member in self.members:
            own = f"{name}.{member.name}".removeprefix(".")
            yield from member.layout.numbers(own, offset + member.offset)
        if self.element:
            for index in range(self.count):
                start = offset + index * self.element.stride
                yield from self.element.numbers(f"{name}[{index}]", start)


def _round_up(size: int, align: int) -> int:
    return -(-size // align) * align


def _array(element: Layout, count: int) -> Layout:
    return Layout(count * element.stride, element.align, element=element, count=count)


@dataclass(frozen=True)
class Types:
    """The types of a module that has compiled."""

    declarations: Declarations
    evaluate: Callable[[str], int]  # Gives the value of a constant expression.

    def layout(self, written: str) -> Layout:
        name, _, inside = written.partition("<")
        name, parameters = name.strip(), split_list(inside.rpartition(">")[0], has_types=True)
        if declared := self.declarations.get(name):
            if declared.keyword == "struct":
                return self._struct(declared.rest.strip()[1:-1])
            return self.layout(declared.rest.strip(" \t\n=;"))
        if name in SCALAR_BYTES:
            return Layout(SCALAR_BYTES[name], SCALAR_BYTES[name], scalar=name)
        if name == "atomic":
            return dataclasses.replace(self.layout(parameters[0]), is_atomic=True)
        if name == "array":
            count = self.evaluate(parameters[1]) if parameters[1:] else 0
            return _array(self.layout(parameters[0]), count)
        if shape := _SHAPED.fullmatch(name):
            scalar, rows = (
                self.layout(_SUFFIXES.get(shape["suffix"]) or parameters[0]),
                int(shape["rows"]),
            )
            align = scalar.size * (2 if rows == 2 else 4)
            vector = Layout(rows * scalar.size, align, element=scalar, count=rows)
            return _array(vector, int(shape["columns"])) if shape["columns"] else vector
        raise UsageError(f"ulpcheck cannot fill a buffer of the type {written}.")

    def _struct(self, body: str) -> Layout:
        members, end, widest = [], 0, 1
        for item in split_list(body, has_types=True):
            attributes, rest = split_attributes(item)
            name, _, written = rest.partition(":")
            layout = self.layout(written)
            align = self.evaluate(attributes["align"]) if "align" in attributes else layout.align
            size = self.evaluate(attributes["size"]) if "size" in attributes else layout.size
            members.append(Member(name.strip(), _round_up(end, align), layout))
            end, widest = members[-1].offset + size, max(widest, align)
        return Layout(_round_up(end, widest), widest, members=tuple(members))
