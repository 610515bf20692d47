"""Reads the declarations at the top level of WGSL. wgpu compiles it, but tells nothing about it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_COMMENT_MARK = re.compile(r"//|/\*|\*/|\n")
_HEAD = re.compile(r"\b(fn|struct|var|const|override|alias)\b\s*(?:<([^>]*)>)?\s*(\w+)")
_ATTRIBUTE = re.compile(r"@\s*(\w+)\s*(\()?")
_LOCAL = re.compile(r"\b(?:let|var|const)\s+(\w+)([^;]*)")
_USED_NAME = re.compile(r"(?<![\w.@])[^\W\d]\w*\b(?!\s*:)")


def blanked(text: str) -> str:
    """As many spaces, with the lines kept."""
    return re.sub(r"[^\n]", " ", text)


def without_comments(text: str) -> str:
    """The text with spaces for its comments. Block comments nest in WGSL."""
    parts, start, depth, in_line = [], 0, 0, False
    for mark in _COMMENT_MARK.finditer(text):
        was_comment = in_line or depth > 0
        if in_line:
            in_line = mark[0] != "\n"
        elif mark[0] == "/*":
            depth += 1
        elif depth and mark[0] == "*/":
            depth -= 1
        elif not depth and mark[0] == "//":
            in_line = True
        is_comment = in_line or depth > 0
        if is_comment and not was_comment:
            parts.append(text[start : mark.start()])
            start = mark.start()
        elif was_comment and not is_comment:
            parts.append(blanked(text[start : mark.end()]))
            start = mark.end()
    return "".join([*parts, blanked(text[start:]) if in_line or depth else text[start:]])


def closing(text: str, opening: int) -> int:
    """Where the parenthesis at `opening` is closed, or the end of the text if it never is."""
    depth = 0
    for position in range(opening, len(text)):
        depth += {"(": 1, ")": -1}.get(text[position], 0)
        if not depth:
            return position
    return len(text)


def split_list(text: str, *, has_types: bool = False) -> list[str]:
    """The items between the commas that no bracket encloses. Types have angle brackets too."""
    openers, closers = ("({[<", ")}]>") if has_types else ("({[", ")}]")
    items, start, enclosing = [], 0, list[str]()
    for position, character in enumerate(text):
        if character == "," and not enclosing:
            items.append(text[start:position].strip())
            start = position + 1
        elif character in "<>" and "(" in enclosing:
            continue  # It compares or shifts.
        elif character in openers:
            enclosing.append(character)
        elif character in closers and enclosing:
            enclosing.pop()
    last = text[start:].strip()
    return [*items, last] if last else items


def split_attributes(text: str) -> tuple[dict[str, str], str]:
    """The arguments of each attribute at the start of the text, and what follows them."""
    found, text = {}, text.strip()
    while attribute := _ATTRIBUTE.match(text):
        end = closing(text, attribute.end() - 1) + 1 if attribute[2] else attribute.end()
        found[attribute[1]] = text[attribute.end() : end - 1] if attribute[2] else ""
        text = text[end:].strip()
    return found, text


@dataclass(frozen=True)
class Declaration:
    keyword: str  # fn, struct, var, const, override or alias
    name: str
    attributes: Mapping[str, str]
    qualifiers: tuple[str, ...]  # A variable's address space and access.
    rest: str  # All that follows its name.
    line: int

    @property
    def type(self) -> str:
        """A variable's or an override's type as written, or empty if that is inferred."""
        return self.rest.partition("=")[0].strip(" \t\n:;")

    @property
    def uses(self) -> set[str]:
        """The names in it that may be those of other declarations."""
        names = set(_USED_NAME.findall(" ".join([self.rest, *self.attributes.values()])))
        if self.keyword == "fn":
            parameters = self.rest[: closing(self.rest, max(self.rest.find("("), 0))]
            names -= set(re.findall(r"(\w+)\s*:", parameters))
            # A local hides a name that is not used before the end of the local's declaration.
            for local in _LOCAL.finditer(self.rest):
                if local[1] not in _USED_NAME.findall(f"{self.rest[: local.start()]} {local[2]}"):
                    names.discard(local[1])
        return names


Declarations = Mapping[str, Declaration]


def _statements(code: str) -> Iterator[str]:
    """Each stretch of the top level that ends in a semicolon or a brace."""
    start = depth = 0
    for mark in re.finditer(r"[{};]", code):
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        if not depth:
            yield code[start : mark.end()]
            start = mark.end()


def read_declarations(text: str) -> Declarations:
    """The declarations by name. What cannot be read is left for the compiler to report."""
    found, line = {}, 1
    for statement in _statements(without_comments(text)):
        attributes, rest = split_attributes(statement)
        if head := _HEAD.match(rest):
            own_line = line + statement.count("\n", 0, statement.rfind(rest))
            qualifiers = tuple(split_list(head[2] or ""))
            found[head[3]] = Declaration(
                head[1], head[3], attributes, qualifiers, rest[head.end() :], own_line
            )
        line += statement.count("\n")
    return found


def reached_from(name: str, declarations: Declarations) -> list[Declaration]:
    """The declaration of this name and all that it uses, in the order of the source."""
    reached, pending = set(), [name]
    while pending:
        if (current := pending.pop()) in declarations and current not in reached:
            reached.add(current)
            pending += declarations[current].uses
    return [each for each in declarations.values() if each.name in reached]
