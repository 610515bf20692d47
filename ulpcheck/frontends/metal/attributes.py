"""Reads attributes such as [[buffer(0)]] among tokens."""

from dataclasses import dataclass

from ulpcheck.toolchain.cpp.brackets import Brackets


@dataclass(frozen=True)
class Attribute:
    group: range  # From [[ to ]]. One group may hold several attributes.
    argument: range  # Between its parentheses.


def opens_attributes(code: Brackets, at: int) -> bool:
    return code.words[at] == code.words[at + 1] == "["


def attributes_in(code: Brackets, span: range) -> dict[str, Attribute]:
    """The attributes of a declaration or a parameter, by name."""
    found = {}
    for at in code.outer(span):
        if opens_attributes(code, at):
            group = range(at, code.after(at))
            for item in code.items(range(at + 2, group.stop - 2)):
                found[code.words[item.start]] = Attribute(group, item[2:-1])
    return found
