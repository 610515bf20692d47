"""Lists what a C++ file declares outside function bodies, as tree-sitter's CUDA grammar reads it.

Macros are not expanded, and every branch of an #if is read. Code that the grammar cannot follow
is left out, so the list is a guide to the file, and only the compiler knows what is really there.
"""

import enum
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_cuda
from tree_sitter import Language, Node, Parser


class Kind(enum.Enum):
    FUNCTION = enum.auto()
    PROTOTYPE = enum.auto()  # A function with no body.
    CLASS = enum.auto()  # A struct, class or union with a body.
    ALIAS = enum.auto()  # A typedef or a using.
    VARIABLE = enum.auto()
    MACRO = enum.auto()


@dataclass(frozen=True)
class Declaration:
    kind: Kind
    name: str
    line: int  # That of its name, from 1.
    span: slice  # Its bytes in the text's UTF-8, with any `template <...>`.
    qualifiers: tuple[str, ...] = ()  # The words before its name: __device__, macros, its type.


_LANGUAGE = Language(tree_sitter_cuda.language())
_COMMENT = rb"//(?:\\\n|.)*|/\*[\s\S]*?\*/"
_LITERAL = (
    rb'R"(?P<end>\w*)\([\s\S]*?\)(?P=end)"|"(?:\\[\s\S]|[^"\\\n])*"|'
    rb"(?<![0-9a-fA-F])'(?:\\.|[^'\\\n])*'"
)
_DIRECTIVE = rb"^[ \t]*#(?:%s|\"(?:\\.|[^\"\\\n])*\"|\\\n|.)*" % _COMMENT
_NOT_CODE = re.compile(
    rb"(?P<directive>%s)|%s|(?P<literal>%s)" % (_DIRECTIVE, _COMMENT, _LITERAL), re.MULTILINE
)
# A macro on a line of its own, such as BEGIN_NAMESPACE or TRAIT(float), has no semicolon.
_MACRO_LINE = re.compile(rb"^[ \t]*[A-Z_][A-Z0-9_]+(?:\([^;{}\n]*\))?[ \t]*$(?=\s*[\w}])", re.M)
_DEFINE = re.compile(rb"\s*#\s*define\s+(\w+)")
_BRACE = re.compile(rb"(?P<body>\)\s*(?:const\s*)?)?\{|\}")

_CLASSES = ("struct_specifier", "class_specifier", "union_specifier")
_SCOPES = ("namespace_definition", *_CLASSES)
_CONTAINERS = ("declaration_list", "field_declaration_list", "ERROR")
# Nodes that only put words before a declaration.
_WRAPPERS = ("template_declaration", "linkage_specification", "friend_declaration")
_KINDS = {
    "function_definition": Kind.FUNCTION,
    "declaration": Kind.VARIABLE,
    "field_declaration": Kind.VARIABLE,
    "template_instantiation": Kind.VARIABLE,
    "type_definition": Kind.ALIAS,
    "alias_declaration": Kind.ALIAS,
    **dict.fromkeys(_CLASSES, Kind.CLASS),
}


def blank(code: bytes) -> bytes:
    """Spaces in place of the code, so that what follows keeps its line and its offset."""
    return b"\n".join(b" " * len(line) for line in code.split(b"\n"))


def _text(node: Node | None) -> str:
    return " ".join(node.text.decode(errors="replace").split()) if node and node.text else ""


def _layers(node: Node | None) -> Iterator[Node]:
    """A declarator from the outside in: `*a::f(int)`, `a::f(int)`, `a::f`, and last the name."""
    while node:
        yield node
        if node.type == "operator_cast":
            return
        inner = node.child_by_field_name("declarator") or node.child_by_field_name("name")
        if not inner and node.type.endswith("_declarator") and "abstract" not in node.type:
            inner = next(iter(node.named_children), None)  # Such as &x and (x), with no field.
        node = inner


def _declared(code: bytes, node: Node, outer: Node, after: int) -> Iterator[Declaration]:
    """What one statement declares. `outer` is `node` with its wrappers, and follows `after`."""
    declarators = node.children_by_field_name("declarator") or node.children_by_field_name("name")
    for declarator in declarators:
        layers = list(_layers(declarator))
        name, kind = layers[-1], _KINDS[node.type]
        calls = [layer for layer in layers if layer.type == "function_declarator"]
        in_parentheses = any(layer.type == "parenthesized_declarator" for layer in layers)
        if kind is Kind.FUNCTION:
            # The grammar also takes `struct ALIGNED(16) Pack {}` for a function.
            is_function = calls or name.type == "operator_cast"
            if not is_function or not node.child_by_field_name("body"):
                continue
        elif kind is Kind.VARIABLE and calls and not in_parentheses:
            kind = Kind.PROTOTYPE
        elif kind is Kind.VARIABLE and declarator.type == "parenthesized_declarator":
            # It reads `extern DECLARE(A);` as a variable A whose type is DECLARE.
            kind, name = Kind.PROTOTYPE, node.child_by_field_name("type") or name
        head = code[after : name.start_byte]
        template = outer if outer.type == "template_declaration" else None
        if template and (listed := template.child_by_field_name("parameters")):
            head = code[after : outer.start_byte] + code[listed.end_byte : name.start_byte]
        yield Declaration(
            kind=kind,
            name=_text(name),
            qualifiers=tuple(re.findall(r"\w+|[*&]", head.decode())),
            line=name.start_point.row + 1,
            span=slice(outer.start_byte, outer.end_byte),
        )


def _within(code: bytes, parent: Node) -> Iterator[Declaration]:
    for outer in parent.named_children:
        node = outer
        while node.type in _WRAPPERS:
            node = node.named_children[-1]
        # Macros that the grammar did not take as part of it may still be, so they count too.
        after = max(code.rfind(mark, 0, outer.start_byte) for mark in (b";", b"{", b"}")) + 1
        if node.type in _CONTAINERS:
            yield from _within(code, node)
        elif node.type in _KINDS and (
            node.type not in _CLASSES or node.child_by_field_name("body")
        ):
            yield from _declared(code, node, outer, after)
        holder = node.child_by_field_name("type") or node  # As in `struct A {...} a;`.
        if holder.type in _SCOPES and (body := holder.child_by_field_name("body")):
            yield from _within(code, body)


def only_code(text: str) -> bytes:
    """The text's UTF-8, with directives, comments and the insides of literals blanked."""

    def blanked(match: re.Match[bytes]) -> bytes:
        if match["literal"]:
            return b'"' + blank(match[0][2:]) + b'"'
        return blank(match[0])

    return _NOT_CODE.sub(blanked, text.encode(errors="replace"))


def directives(text: str) -> Iterator[re.Match[bytes]]:
    """Each directive in the text's UTF-8, with its continued lines and its comments."""
    found = _NOT_CODE.finditer(text.encode(errors="replace"))
    return (match for match in found if match["directive"])


def _macros(text: str) -> Iterator[Declaration]:
    line, counted = 1, 0
    for directive in directives(text):
        line += directive.string.count(b"\n", counted, directive.start())
        counted = directive.start()
        if define := _DEFINE.match(directive[0]):
            yield Declaration(Kind.MACRO, define[1].decode(), line, slice(*directive.span()))


def _outline(code: bytes) -> bytes:
    """The code without what would derail the grammar: macros as statements, and function bodies."""
    outline = bytearray(_MACRO_LINE.sub(lambda match: blank(match[0]), code))
    depth = start = 0
    for brace in _BRACE.finditer(code):
        if depth == 0 and brace["body"]:
            depth, start = 1, brace.end()
        elif depth > 0:
            depth += -1 if brace[0] == b"}" else 1
            if depth == 0:
                outline[start : brace.start()] = blank(code[start : brace.start()])
    return bytes(outline)


@functools.lru_cache(maxsize=256)
def declarations(text: str) -> tuple[Declaration, ...]:
    """What the text declares, in order. A class comes before its members."""
    code = only_code(text)
    tree = Parser(_LANGUAGE).parse(_outline(code))
    found = [*_macros(text), *_within(code, tree.root_node)]
    return tuple(sorted(found, key=lambda each: each.span.start))
