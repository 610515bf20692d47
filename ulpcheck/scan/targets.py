"""Lists the functions of a unit that compute with floats, each with its calls."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace

from ulpcheck.errors import UsageError
from ulpcheck.model.location import Location
from ulpcheck.scan.calls import Call, Caller, Definition
from ulpcheck.scan.index import Index
from ulpcheck.scan.languages import LANGUAGES, Code
from ulpcheck.scan.reasons import reason_for
from ulpcheck.scan.units import DEVICE_WORDS, Unit
from ulpcheck.toolchain.cpp.functions import Function
from ulpcheck.toolchain.cpp.outline import split
from ulpcheck.toolchain.cpp.tokens import Token, logical_lines

_SWITCHED_OFF = (
    "It is under an #if that is false here. If your build has it, set the macro with -D."
)
_LAMBDA = "It is a lambda, which a scan cannot call. Move its body into a function."
# The words around __device__ in `[=] __device__ (...)` and in `__device__ auto f = [`.
_BEFORE_LAMBDA = re.compile(r"(?<!\]) \]( __host__)?$")
_AFTER_LAMBDA = re.compile(r"(\w+ )*auto \w+ = \[")


@dataclass(frozen=True)
class Target:
    """A function, with its calls or with the reason that it has none."""

    name: str
    location: Location
    calls: tuple[Call, ...] = ()
    error: UsageError | None = None


def _name(function: Function) -> str:
    if function.name == "operator()":
        return function.owner or function.name
    return f"{function.owner}::{function.name}" if function.owner else function.name


def _as_member(index: Index, function: Function) -> Function:
    """A function that is defined outside its class, as if it were defined within."""
    pattern = r"(.*?) ?((?:\w+ :: )*\w+)( < [\w ,]* >)? ::"
    if not (parts := re.fullmatch(pattern, " ".join(function.qualifiers))):
        return function
    scope = (*function.scope, *parts[2].split(" :: "))
    function = replace(function, qualifiers=tuple(parts[1].split()))
    if scope not in index.classes:
        return replace(function, scope=scope)
    if parts[3]:
        of_class = function.template_parameters
        function = replace(function, template_parameters=(), owner_template_parameters=of_class)
    return replace(function, owner=scope[-1], scope=scope)


def _target(index: Index, function: Function, marked: Set[int] = frozenset()) -> Target | None:
    """None for a function that is not device code, or that computes with no float."""
    is_marked = function.is_kernel or not DEVICE_WORDS.isdisjoint(function.qualifiers)
    is_marked = is_marked or index.has_device_prototype(function)
    head = range(function.declaration.span.start, function.declaration.name_at + 1)
    if index.language.marks_device_code and not is_marked and marked.isdisjoint(head):
        return None
    if function.qualifiers[-1:] == ("::",):
        function = _as_member(index, function)
    target = Target(_name(function), Location(function.file, function.line))
    try:
        calls = tuple(Caller(index, function).calls())
    except Exception as error:  # Even a bug in ulpcheck costs only the one function.
        return replace(target, error=reason_for(error))
    return replace(target, calls=calls) if calls else None


def _switched_off(unit: Unit, file: str, text: str, compiled: set[int]) -> Iterator[Target]:
    """The functions that a file's text has and its compile does not, if they could be called.

    `compiled` are the lines that the preprocessor passed on.
    """
    lines = logical_lines(text, file)
    tokens = [token for line in lines if line[0].text != "#" for token in line]
    # With every branch in, a brace may be opened twice and closed once.
    words = Counter(token.text for token in tokens)
    tokens += [Token("}", file)] * (words["{"] - words["}"])
    with contextlib.suppress(UsageError):
        index = Index(LANGUAGES[unit.language], tokens, split(tokens))
        for function in index.functions:
            body = function.declaration.body
            span = range(function.line, tokens[body.stop - 1].line + 1)
            if compiled.isdisjoint(span) and (target := _target(index, function)) and target.calls:
                yield replace(target, calls=(), error=UsageError(_SWITCHED_OFF))


def _lambdas(tokens: Sequence[Token], files: Sequence[str]) -> Iterator[Target]:
    """The device lambdas that are outside device functions."""
    for at, token in enumerate(tokens):
        if token.text == "__device__" and token.file in files:
            before = " ".join(own.text for own in tokens[max(at - 3, 0) : at])
            after = " ".join(own.text for own in tokens[at + 1 : at + 8])
            if _BEFORE_LAMBDA.search(before) or _AFTER_LAMBDA.match(after):
                yield Target("lambda", Location(token.file, token.line), error=UsageError(_LAMBDA))


def _merged(targets: Sequence[Target]) -> Iterator[Target]:
    """The targets, in which a call that several overloads share is made once."""

    def identity(call: Call) -> str:
        arguments = {k: v for k, v in call.launches[0].dtypes.items() if k != "result"}
        return f"{call.code} {arguments} {call.launches[0].args}"

    definitions: defaultdict[str, list[Definition]] = defaultdict(list)
    owners: dict[str, Call] = {}
    # A template has several calls, and yields to a function that is written for the one dtype.
    for target in sorted(targets, key=lambda own: len(own.calls)):
        for call in target.calls:
            definitions[identity(call)] += call.definitions
            owners.setdefault(identity(call), call)
    for target in targets:
        calls = tuple(
            replace(call, definitions=tuple(definitions[identity(call)]))
            for call in target.calls
            if owners[identity(call)] is call
        )
        if calls or target.error:
            yield replace(target, calls=calls)


def find_targets(unit: Unit, code: Code) -> list[Target]:
    """The functions in the unit's own files that compute with floats."""
    index = Index(LANGUAGES[unit.language], code.tokens, code.declarations)
    files = [path.as_posix() for path in unit.files if path.as_posix() in code.texts]
    found = (_target(index, each, code.marked) for each in index.functions if each.file in files)
    targets = list(_merged([target for target in found if target]))
    targets += _lambdas(code.tokens, files)
    lines: defaultdict[str, set[int]] = defaultdict(set)
    for token in code.tokens:
        lines[token.file].add(token.line)
    for file in files:
        targets += _switched_off(unit, file, code.texts[file], lines[file])
    return targets
