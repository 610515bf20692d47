"""Finds a kernel function by its name or its host name, and reads its parameters."""

import ast
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ulpcheck.errors import UsageError, suggest
from ulpcheck.frontends.metal.attributes import attributes_in, opens_attributes
from ulpcheck.frontends.metal.layout import Bindings, Types, bind, substituted
from ulpcheck.frontends.metal.program import Program
from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.macros import error_at
from ulpcheck.toolchain.cpp.outline import Declaration, Kind
from ulpcheck.toolchain.cpp.tokens import Token, is_name, spelling, tokenize

_ADDRESS_SPACES = ("device", "constant", "threadgroup")
_SHOWN_NAMES = 3


@dataclass(frozen=True)
class Parameter:
    """One of a kernel's parameters: a buffer, threadgroup memory, or a value such as a position."""

    position: int
    name: Token
    space: str  # Its address space. It is empty for a value that the GPU supplies.
    type: tuple[Token, ...]  # Of one element, with the template's arguments put in.
    is_pointer: bool  # Or else a reference or a value.
    is_const: bool
    attributes: Mapping[str, tuple[Token, ...]]

    def __str__(self) -> str:
        return f"{spelling(self.type)}{'*' if self.is_pointer else '&'} {self.name.text}"


@dataclass(frozen=True)
class KernelFunction:
    """A kernel function, with the arguments of its template if it is one."""

    place: Token  # Its name, where it is defined.
    instance: tuple[Token, ...]  # What C++ calls it, such as `ops::unary<float, Exp>`.
    parameters: tuple[Parameter, ...]
    buffers: tuple[Parameter, ...]  # In the order of their indices.
    indices: tuple[int, ...]
    threadgroup_indices: tuple[int, ...]  # Of its parameters that are threadgroup memory.
    most_threads: tuple[Token, ...]  # The argument of max_total_threads_per_threadgroup.
    host_name: str  # That of its own attribute, or else its name. Empty for a template.


def _head(declaration: Declaration) -> range:
    return range(declaration.span.start, declaration.name_at)


def kernel_definitions(code: Brackets, declarations: Sequence[Declaration]) -> list[Declaration]:
    """The kernel functions and their templates."""
    return [
        each
        for each in declarations
        if each.kind is Kind.FUNCTION
        and each.body
        and "kernel" in code.words[each.span.start : each.name_at]
    ]


def _host_name(code: Brackets, declaration: Declaration) -> str:
    attribute = attributes_in(code, declaration.span).get("host_name")
    pieces = attribute.argument if attribute else ()
    return "".join(ast.literal_eval(code.words[at]) for at in pieces if code.words[at][0] == '"')


def _name_with_arguments(code: Brackets, at: int) -> list[Token]:
    end = code.after_angles(at + 1) if code.words[at + 1] == "<" else None
    return list(code.tokens[at : end or at + 1])


def host_names(program: Program) -> dict[str, list[Token]]:
    """Each name by which an application loads a kernel, and the function that it stands for."""
    code = program.code
    definitions = kernel_definitions(code, program.declarations)
    names = {each.name for each in definitions}
    found = {
        _host_name(code, each) or each.name: _name_with_arguments(code, each.name_at)
        for each in definitions
        if not each.template
    }
    for each in program.declarations:
        if code.words[each.span.start] == "template" and each.template is None:
            named = [at for at in code.outer(each.span) if code.words[at] in names]
            if named and (host_name := _host_name(code, each)):
                found[host_name] = _name_with_arguments(code, named[-1])
    return found


def _parameter(code: Brackets, span: range, position: int, bindings: Bindings) -> Parameter:
    words, tokens = code.words, code.tokens
    outer = [at for at in code.outer(span) if not opens_attributes(code, at)]
    name_at = max((at for at in outer if is_name(words[at])), default=span.start)
    marks = [at for at in outer if words[at] in ("*", "&", "[")]
    attributes = attributes_in(code, span)
    hidden = {at for each in attributes.values() for at in each.group}
    written = range(span.start, min([*marks, name_at]))
    ignored = (*_ADDRESS_SPACES, "const", "volatile")
    own = [tokens[at] for at in written if words[at] not in ignored and at not in hidden]
    return Parameter(
        position,
        tokens[name_at],
        space=next((words[at] for at in outer if words[at] in _ADDRESS_SPACES), ""),
        type=tuple(substituted(own, bindings)),
        is_pointer=any(words[at] != "&" for at in marks),
        is_const=any(words[at] in ("const", "constant") for at in written),
        attributes={
            name: tuple(substituted([tokens[at] for at in each.argument], bindings))
            for name, each in attributes.items()
        },
    )


def _by_index(buffers: Sequence[Parameter], attribute: str, types: Types) -> dict[int, Parameter]:
    """The buffers by the index in their `attribute`. One with none takes the first that is free."""
    found: dict[int, Parameter] = {}
    for each in buffers:
        if attribute in each.attributes:
            index = types.integer(each.attributes[attribute])
            if found.setdefault(index, each) is not each:
                raise error_at(each.name, f"two buffers have the index {index}")
    free = (index for index in itertools.count() if index not in found)
    found |= {next(free): each for each in buffers if attribute not in each.attributes}
    return dict(sorted(found.items()))


def _instances(program: Program, name: str) -> Iterator[str]:
    return (host for host, tokens in host_names(program).items() if tokens[0].text == name)


def _not_found(program: Program, entry: str, name: str) -> UsageError:
    if any(each.name == name and each.kind is Kind.FUNCTION for each in program.declarations):
        return UsageError(f"{entry} is not a kernel function with a body. Call it in `expr`.")
    templates = (each.name for each in kernel_definitions(program.code, program.declarations))
    known = dict.fromkeys([*host_names(program), *templates])
    hint = suggest(entry, known) if known else "The code has none. Check `include` and -D."
    return UsageError(f'there is no kernel function or host name "{entry}". {hint}')


def read_kernel(
    code: Brackets, definitions: Sequence[Declaration], written: Sequence[Token], types: Types
) -> KernelFunction | None:
    """The kernel that `written` names, or None if those arguments fit none of its definitions."""
    given = Brackets(written)
    arguments = [written[i.start : i.stop] for i in given.items(range(2, len(written) - 1))]
    for each in definitions:
        if each.name != written[0].text or each.template == range(0):
            continue
        bindings = bind(code, each.template or range(0), arguments)
        if bindings is None:
            continue
        spans = [span for span in code.items(each.parameters) if code.words[span.start] != "void"]
        parameters = tuple(_parameter(code, span, at, bindings) for at, span in enumerate(spans))
        in_device = [own for own in parameters if own.space in ("device", "constant")]
        memory = [own for own in parameters if own.space == "threadgroup"]
        buffers = _by_index(in_device, "buffer", types)
        limit = attributes_in(code, _head(each)).get("max_total_threads_per_threadgroup")
        most = [code.tokens[at] for at in limit.argument] if limit else []
        scope = tokenize("".join(f"{name}::" for name in each.scope), written[0].file)
        empty = tokenize("<>", written[0].file) if each.template and not written[1:] else []
        return KernelFunction(
            place=code.tokens[each.name_at],
            instance=(*scope, *written, *empty),
            parameters=parameters,
            buffers=tuple(buffers.values()),
            indices=tuple(buffers),
            threadgroup_indices=tuple(_by_index(memory, "threadgroup", types)),
            most_threads=tuple(substituted(most, bindings)),
            host_name="" if each.template else _host_name(code, each) or each.name,
        )
    return None


def find_kernel(program: Program, entry: str) -> KernelFunction:
    """The kernel that `entry` names: a host name, a function, or a template with its arguments."""
    written = host_names(program).get(entry.strip()) or program.read_more(entry, "entry")
    while written[1:] and written[1].text == "::":
        written = written[2:]
    name = written[0].text if written else ""
    definitions = kernel_definitions(program.code, program.declarations)
    if all(each.name != name for each in definitions):
        raise _not_found(program, entry, name)
    types = Types(program.code, program.declarations)
    if found := read_kernel(program.code, definitions, written, types):
        return found
    hosts = ", ".join(itertools.islice(_instances(program, name), _SHOWN_NAMES))
    raise UsageError(
        f"{entry} does not have the template arguments that {name} takes. Give them in angle "
        f"brackets, or give a host name{f' such as {hosts}' if hosts else ''}."
    )
