"""Lists the functions that preprocessed code defines, with their parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ulpcheck.toolchain.cpp.outline import Declaration, Kind
from ulpcheck.toolchain.cpp.tokens import Token, is_name, spelling

_OPENING, _CLOSING = ("(", "[", "{", "<"), (")", "]", "}", ">", ">>", ">>>")
_QUALIFIERS = ("const", "volatile", "struct", "enum", "thread", "device", "constant", "threadgroup")
_TYPE_WORDS = (
    *("void", "bool", "char", "short", "int", "long", "float", "double", "unsigned", "signed"),
    *("const", "volatile", "__restrict__", "__restrict", "typename", "class"),
)


@dataclass(frozen=True)
class Parameter:
    name: str  # Empty if it has none.
    type: str  # As written, such as "const float*". For a template's type, "typename" or "class".
    default: str = ""


@dataclass(frozen=True)
class Function:
    """A function with a body."""

    name: str  # Such as "gelu", or "operator()" for a functor.
    scope: tuple[str, ...]  # The namespaces and classes around it, outermost first.
    file: str  # Relative to the folder of the config.
    line: int  # That of its name, or of the macro call that makes it.
    qualifiers: tuple[str, ...]  # The words before its name: __device__, static, its result type.
    parameters: tuple[Parameter, ...]
    template_parameters: tuple[Parameter, ...] = ()
    is_specialization: bool = False  # It begins with `template <>`.
    owner: str = ""  # Its class, if it is defined within one.
    owner_template_parameters: tuple[Parameter, ...] = ()
    declaration: Declaration = field(kw_only=True, compare=False, repr=False)

    @property
    def is_kernel(self) -> bool:
        return "__global__" in self.qualifiers or "kernel" in self.qualifiers

    @property
    def is_device(self) -> bool:
        """Whether it is marked as one that CUDA's device code calls."""
        return "__device__" in self.qualifiers


def _outer(tokens: Sequence[Token]) -> Iterator[int]:
    """The indices of the tokens outside all brackets, and of the outermost opening brackets."""
    depth = 0
    for at, token in enumerate(tokens):
        if depth <= 0 and token.text not in _CLOSING:
            yield at
        if token.text in _OPENING:
            depth += 1
        elif token.text in _CLOSING:
            depth -= len(token.text)


def _parameter(tokens: Sequence[Token]) -> Parameter:
    equals = next((at for at in _outer(tokens) if tokens[at].text == "="), len(tokens))
    declared, default = tokens[:equals], spelling(tokens[equals + 1 :])
    words = [token.text for token in declared]
    outer = [at for at in _outer(declared) if words[at] != "["]
    pointers = [at + 2 for at in outer if words[at : at + 2] in (["(", "*"], ["(", "&"])]
    at = (pointers or outer or [0])[0 if pointers else -1]
    has_type = any(word not in _QUALIFIERS for word in words[:at])
    if not has_type or not is_name(words[at]) or words[at] in _TYPE_WORDS or words[at - 1] == "::":
        return Parameter("", spelling(declared), default)
    return Parameter(words[at], spelling([*declared[:at], *declared[at + 1 :]]), default)


def parameters_in(tokens: Sequence[Token], span: range | None) -> tuple[Parameter, ...]:
    """The parameters between a function's parentheses, or a template's brackets."""
    listed = tokens[span.start : span.stop] if span else []
    if spelling(listed) in ("", "void"):
        return ()
    commas = [at for at in _outer(listed) if listed[at].text == ","]
    parts = zip([-1, *commas], [*commas, len(listed)], strict=True)
    return tuple(_parameter(listed[before + 1 : after]) for before, after in parts)


def functions(
    tokens: Sequence[Token], declarations: Sequence[Declaration], owner: Declaration | None = None
) -> list[Function]:
    """The functions with bodies among the declarations and their members, in order."""
    found = []
    for each in declarations:
        found += functions(tokens, each.members, each)
        if each.kind is not Kind.FUNCTION or not each.body:
            continue
        start = each.span.start if each.template is None else each.template.stop + 1
        found.append(
            Function(
                name=each.name,
                scope=each.scope,
                file=tokens[each.name_at].file,
                line=tokens[each.name_at].line,
                qualifiers=tuple(token.text for token in tokens[start : each.name_at]),
                parameters=parameters_in(tokens, each.parameters),
                template_parameters=parameters_in(tokens, each.template),
                is_specialization=each.template is not None and not each.template,
                owner=owner.name if owner else "",
                owner_template_parameters=parameters_in(tokens, owner.template if owner else None),
                declaration=each,
            )
        )
    return found
