"""Lists the functions of a unit that compute with floats, and how to call each in each dtype."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ulpcheck.errors import UsageError
from ulpcheck.model.kernel import ARGUMENTS
from ulpcheck.model.location import Location
from ulpcheck.model.scan import NeedsReference
from ulpcheck.scan.languages import LANGUAGES, Code
from ulpcheck.scan.launches import Launch, launches
from ulpcheck.scan.signatures import Form, Type, Types, bindings, is_type_parameter
from ulpcheck.scan.units import Unit
from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.functions import Function, Parameter, functions, parameters_in
from ulpcheck.toolchain.cpp.outline import Declaration, Kind, with_members
from ulpcheck.toolchain.cpp.reach import words_in
from ulpcheck.toolchain.cpp.tokens import spelling

ROW_KERNEL = "Its results depend on several elements, so it needs a reference and `cols`."

# The values that an integer argument takes, by its type.
_INTEGER_RANGES = {"bool": (0, 1), "uint8_t": (0, 255), "unsigned char": (0, 255)}
_OTHER_INTEGERS = (0, 100)
_SET_OR_NO_DATA = frozenset({"static", "using", "typedef", "enum", "=", "{"})  # In a member.
# Templates that would compile for floats, and are not meant for them.
_FOR_INTEGERS = re.compile(
    r"\w*(ceil_?div|div_?(ceil|up|round_?up)|round_?(up|down)|align|is_?power_?of)\w*", re.I
)
_HELD_AT = {Form.FLOAT: "0.75", Form.INTEGER: "1"}  # For parameters past the fourth.


@dataclass(frozen=True)
class Definition:
    location: Location  # Of its name.
    last_line: int

    def holds(self, place: Location) -> bool:
        own = self.location
        return place.file == own.file and own.line <= place.line <= self.last_line


@dataclass(frozen=True)
class Call:
    """A function in one dtype."""

    key: str  # "expr" or "entry".
    code: str
    launches: tuple[Launch, ...]  # A scalar function has one, with no `args`.
    ranges: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    # Overloads that are called alike. Only the compiler knows which of them it takes.
    definitions: tuple[Definition, ...] = ()

    @property
    def dtype(self) -> str:
        return self.launches[0].dtypes["result"]


@dataclass(frozen=True)
class Target:
    """A function, with its calls or with the reason that it has none."""

    name: str
    location: Location
    calls: tuple[Call, ...] = ()
    error: UsageError | None = None


class _NoFloats(Exception):
    """The function takes and returns no float, so it is none of a scan's business."""


def _arguments(parameters: Sequence[Parameter], bound: Mapping[str, str]) -> str:
    """A template's arguments in their brackets, without the defaults at the end."""
    listed = list(parameters)
    while listed and bound[listed[-1].name] == listed[-1].default:
        listed.pop()
    return f"<{', '.join(bound[each.name] for each in listed)}>" if parameters else ""


def _name(function: Function) -> str:
    if function.name == "operator()":
        return function.owner or function.name
    return f"{function.owner}::{function.name}" if function.owner else function.name


class _Finder:
    def __init__(self, unit: Unit, code: Code) -> None:
        self._language, self._tokens = LANGUAGES[unit.language], code.tokens
        self._types = Types(self._language, code.tokens, code.declarations)
        every = list(with_members(code.declarations))
        self._classes = {(*own.scope, own.name): own for own in every if own.kind is Kind.CLASS}
        self._owners = {member: each for each in every for member in each.members}
        self._named_by_result = {own.name for own in every if self._hides_first_argument(own)}
        self.functions = functions(code.tokens, code.declarations)
        self._cooperating = self._cooperating_names()

    def _hides_first_argument(self, declaration: Declaration) -> bool:
        """Whether a function template's first argument cannot be deduced, as its result's type."""
        if declaration.kind is not Kind.FUNCTION or not declaration.template:
            return False
        first = parameters_in(self._tokens, declaration.template)[0]
        return first.name not in words_in(self._tokens, declaration.parameters)

    def _body(self, function: Function) -> list[str]:
        return words_in(self._tokens, function.declaration.body)

    def _cooperating_names(self) -> set[str]:
        """The names through which threads exchange values, and the functions that lead to them."""
        callers: defaultdict[str, set[str]] = defaultdict(set)
        for each in self.functions:
            for word in set(self._body(each)):
                callers[word].update(() if each.owner else [each.name])
        found: set[str] = set()
        names = {name for name in callers if self._language.cooperation.fullmatch(name)}
        while names:
            found |= names
            names = {caller for name in names for caller in callers[name]} - found
        return {name for name in found if not name.startswith("operator")}

    def _after_name(self, function: Function) -> str:
        """The arguments of a specialization, such as <half>."""
        own = function.declaration
        between = self._tokens[own.name_at + 1 : own.parameters.start - 1]
        return "" if function.name.startswith("operator") else spelling(between)

    def _result(self, function: Function, bound: Mapping[str, str], first: Type | None) -> Type:
        own = function.declaration
        trailing = spelling(self._tokens[own.parameters.stop : own.body.start]).partition("->")[2]
        if "auto" in function.qualifiers and (not trailing or "decltype" in trailing):
            return first if first and first.is_number else Type(Form.OTHER, "auto")
        return self._types.read(trailing or " ".join(function.qualifiers), bound)

    def _numeric(self, function: Function, template: Sequence[Parameter]) -> set[str]:
        """The template's types that the function takes, points to or returns."""
        texts = [*(each.type for each in function.parameters), " ".join(function.qualifiers)]
        names = [each.name for each in template if is_type_parameter(each) and each.name]
        floats = dict.fromkeys(names, "float")
        return {
            name
            for name in names
            for text in texts
            if name in text
            and self._types.read(text, floats).form is Form.FLOAT
            and self._types.read(text, floats | {name: "void"}).form is Form.VOID
        }

    def _object(self, owner: Declaration, function: Function, bound: Mapping[str, str]) -> str:
        """The braces that make an object to call a method on. They set the numbers it needs."""
        unset = [
            each
            for each in owner.members
            if each.kind is Kind.OTHER
            and each.name
            and _SET_OR_NO_DATA.isdisjoint(words_in(self._tokens, each.span))
        ]
        if not any(each.name in self._body(function) for each in unset):
            return "{}"
        values = []
        for each in unset:
            words = words_in(self._tokens, each.span[:-1])
            own = self._types.read(" ".join(word for word in words if word != each.name), bound)
            if not own.is_number:
                raise UsageError(f"It is not a scalar function: its object holds {each.name}.")
            values.append(f"({own.name}){_HELD_AT[own.form]}")
        return f"{{{', '.join(values)}}}"

    def _callee(self, function: Function, bound: Mapping[str, str]) -> str:
        """What goes before the parentheses of a call."""
        template, scope = function.template_parameters, "::".join(function.scope)
        written = re.findall(r"\w+", " ".join(each.type for each in function.parameters))
        is_deduced = all(each.name in written or each.default for each in template)
        arguments = self._after_name(function)
        if function.is_specialization and function.name in self._named_by_result:
            arguments = arguments or f"<{self._result(function, bound, None).name}>"
        elif function.is_kernel or not is_deduced:
            arguments = arguments or _arguments(template, bound)
        name = function.name + arguments
        if not function.owner:
            return f"{scope}::{name}" if scope else name
        owner = self._owners.get(function.declaration) or self._classes[function.scope]
        head = spelling(self._tokens[owner.name_at + 1 : owner.body.start])
        if specialized := re.match(r"<.*>", head.partition(" : ")[0]):
            scope += re.sub(r"\w+", lambda word: bound.get(word[0], word[0]), specialized[0])
        else:
            scope += _arguments(function.owner_template_parameters, bound)
        if "static" in function.qualifiers:
            return f"{scope}::{name}"
        made = scope + self._object(owner, function, bound)
        return made if name == "operator()" else f"{made}.{name}"

    def _scalar_call(self, function: Function, bound: Mapping[str, str]) -> Call:
        types = [self._types.read(each.type, bound) for each in function.parameters]
        result = self._result(function, bound, types[0] if types else None)
        for parameter, own in zip(function.parameters, types, strict=True):
            if not own.is_number and not parameter.default:
                raise UsageError(f"It is not a scalar function: it takes a {parameter.type}.")
        if not result.is_number:
            what = "nothing" if result.form is Form.VOID else "no single number"
            raise UsageError(f"It is not a scalar function: it returns {what}.")
        if not self._cooperating.isdisjoint(self._body(function)):
            raise UsageError("It is not a scalar function: it exchanges values between threads.")
        passed, ranges = [], {}
        dtypes = {"result": result.dtype or ("i8" if result.name == "int8_t" else "i32")}
        for at, (parameter, own) in enumerate(zip(function.parameters, types, strict=True)):
            if parameter.default and at:
                break
            word = ARGUMENTS[at] if at < len(ARGUMENTS) else _HELD_AT[own.form]
            if word in ARGUMENTS:
                dtypes[word] = own.dtype or "i32"
                if not own.dtype:
                    ranges[word] = _INTEGER_RANGES.get(own.name, _OTHER_INTEGERS)
            is_typed = word in ARGUMENTS and (own.dtype or own.name == "int")
            passed.append(word if is_typed else f"({own.name}){word}")
        code = f"{self._callee(function, bound)}({', '.join(passed)})"
        return Call("expr", code, (Launch((), dtypes),), ranges)

    def _kernel_call(self, function: Function, bound: Mapping[str, str]) -> Call:
        given = {
            each.name or f"#{at}": self._types.read(each.type, bound)
            for at, each in enumerate(function.parameters)
            # Metal supplies the parameters that are in no address space.
            if self._language.device_word or re.search(r"\b(device|constant)\b", each.type)
        }
        span = function.declaration.body
        body = Brackets(self._tokens[span.start : span.stop])
        return Call("entry", self._callee(function, bound), tuple(launches(given, body)))

    def _takes_floats(self, function: Function, numeric: set[str]) -> bool:
        bound = dict.fromkeys(numeric, "float")
        types = [self._types.read(each.type, bound) for each in function.parameters]
        if function.is_kernel:
            return any(own.form is Form.FLOAT for own in types)
        result = self._result(function, bound, None)
        is_constructor = function.name == function.owner
        if not types or is_constructor:
            return False
        return any(own.form is Form.FLOAT and own.is_number for own in (*types, result))

    def _calls(self, function: Function) -> Iterator[Call]:
        template = (*function.owner_template_parameters, *function.template_parameters)
        numeric = self._numeric(function, template)
        if not self._takes_floats(function, numeric):
            raise _NoFloats
        written = [word for each in function.parameters for word in each.type.split()]
        if function.is_kernel and not self._cooperating.isdisjoint(self._body(function) + written):
            raise NeedsReference(ROW_KERNEL)
        if numeric and _FOR_INTEGERS.fullmatch(function.name):
            raise _NoFloats
        # A class is often a template of the type that its methods are called with.
        of_class = filter(is_type_parameter, function.owner_template_parameters)
        numeric |= {each.name for each in of_class if each.name and not each.default}
        make = self._kernel_call if function.is_kernel else self._scalar_call
        if not function.is_kernel:  # A parameter that is no number is the plainer reason.
            make(function, defaultdict(str, dict.fromkeys(numeric, "float")))
        last = self._tokens[function.declaration.span.stop - 1].line
        definition = Definition(Location(function.file, function.line), last)
        for bound in bindings(template, numeric, self._language):
            yield replace(make(function, bound), definitions=(definition,))

    def target(self, function: Function) -> Target | None:
        marked = self._language.device_word
        if marked and marked not in function.qualifiers and not function.is_kernel:
            return None
        target = Target(_name(function), Location(function.file, function.line))
        try:
            if function.qualifiers[-1:] == ("::",):  # A member that is defined outside its class.
                owner = function.qualifiers[-2]
                if (*function.scope, owner) in self._classes:
                    function = replace(function, owner=owner, scope=(*function.scope, owner))
                function = replace(function, qualifiers=function.qualifiers[:-2])
                target = replace(target, name=_name(function))
            return replace(target, calls=tuple(self._calls(function)))
        except _NoFloats:
            return None
        except UsageError as error:
            return replace(target, error=error)


def _merged(targets: Sequence[Target]) -> Iterator[Target]:
    """The targets, in which a call that several overloads share is made once."""

    def identity(call: Call) -> str:
        arguments = {k: v for k, v in call.launches[0].dtypes.items() if k != "result"}
        return f"{call.code} {arguments}"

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
    """The functions in the unit's own files that take or return floats."""
    finder, files = _Finder(unit, code), {path.as_posix() for path in unit.files}
    found = (finder.target(each) for each in finder.functions if each.file in files)
    return list(_merged([target for target in found if target]))
