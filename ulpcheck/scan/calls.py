"""Writes the calls that audit one function: one for each dtype that it may be meant for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ulpcheck.errors import UsageError
from ulpcheck.model.kernel import ARGUMENTS
from ulpcheck.model.location import Location
from ulpcheck.model.scan import NeedsReference
from ulpcheck.scan.index import Index
from ulpcheck.scan.launches import OTHER_INTEGER, Launch, launches
from ulpcheck.scan.signatures import INDEX_TYPE, Form, Type, bindings, is_type_parameter
from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.functions import Function, Parameter
from ulpcheck.toolchain.cpp.outline import Declaration, Kind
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
_FLOAT_LITERAL = re.compile(r"\d+\.|\.\d|\d+[eE]|0[xX].*[pP]")
_SIXTEEN_BITS = ("uint16_t", "ushort", "unsigned short")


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
    # It takes 16-bit integers for the bits of floats. If that is wrong, there is no formula.
    is_guess: bool = False
    has_loop: bool = False  # In the body of a kernel.

    @property
    def dtype(self) -> str:
        return self.launches[0].dtypes["result"]

    def keys(self, launch: Launch, other_integers: str = "1") -> dict[str, Any]:
        """The config's keys that make this call with one of its launches."""
        result = launch.dtypes["result"]
        own = [f"{name}={dtype}" for name, dtype in launch.dtypes.items() if dtype != result]
        args = [other_integers if word == OTHER_INTEGER else word for word in launch.args]
        ranges = {name: f"{low}:{high}" for name, (low, high) in self.ranges.items()}
        keys = {self.key: self.code, "dtype": [result, *own], "args": args, "range": ranges}
        return {name: value for name, value in keys.items() if value}


def _arguments(parameters: Sequence[Parameter], bound: Mapping[str, str]) -> str:
    """A template's arguments in their brackets, without the defaults at the end."""
    listed = list(parameters)
    while listed and bound[listed[-1].name] == listed[-1].default:
        listed.pop()
    return f"<{', '.join(bound[each.name] for each in listed)}>" if parameters else ""


def _is_switched(parameter: Parameter, bound: Mapping[str, str]) -> bool:
    """Whether a template's switch is set against its default."""
    return {parameter.default, bound[parameter.name]} == {"false", "true"}


def _may_be_a_float(parameter: Parameter) -> bool:
    """Whether a template's parameter is named as types of numbers are: A, OutT or acc_t."""
    is_named = re.fullmatch(r"[A-Z]|\w+(_t|T|[tT]ype)", parameter.name)
    is_free = is_type_parameter(parameter) and not parameter.default
    return bool(is_free and is_named and not INDEX_TYPE.search(parameter.name))


class Caller:
    """Calls one function of a unit."""

    def __init__(self, index: Index, function: Function) -> None:
        self._index, self._function = index, function
        self._language, self._tokens = index.language, index.tokens
        self._owner = index.owner_of(function)
        self._types = index.types.within(self._owner.members if self._owner else ())
        self._body = words_in(index.tokens, function.declaration.body)

    def _after_name(self) -> str:
        """The arguments of a specialization, such as <half>."""
        function = self._function
        own = function.declaration
        between = self._tokens[own.name_at + 1 : own.parameters.start - 1]
        return "" if function.name.startswith("operator") else spelling(between)

    def _parameter_types(self, bound: Mapping[str, str]) -> list[Type]:
        return [self._types.read(each.type, bound) for each in self._function.parameters]

    def _result(self, bound: Mapping[str, str], first: Type | None) -> Type:
        function = self._function
        own = function.declaration
        trailing = spelling(self._tokens[own.parameters.stop : own.body.start]).partition("->")[2]
        if "auto" in function.qualifiers and (not trailing or "decltype" in trailing):
            return first if first and first.is_number else Type(Form.OTHER, "auto")
        return self._types.read(trailing or " ".join(function.qualifiers), bound)

    def _numeric(self, template: Sequence[Parameter]) -> set[str]:
        """The template's types that the function takes, points to or returns."""
        function = self._function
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

    def _object(self, owner: Declaration, bound: Mapping[str, str]) -> str:
        """The braces that make an object to call a method on. They set the numbers it needs."""
        unset = [
            each
            for each in owner.members
            if each.kind is Kind.OTHER
            and each.name
            and _SET_OR_NO_DATA.isdisjoint(words_in(self._tokens, each.span))
        ]
        if not any(each.name in self._body for each in unset):
            return "{}"
        values = []
        for each in unset:
            words = words_in(self._tokens, each.span[:-1])
            own = self._types.read(" ".join(word for word in words if word != each.name), bound)
            if not own.is_number:
                raise UsageError(f"It is not a scalar function: its object holds {each.name}.")
            values.append(f"({own.name}){_HELD_AT[own.form]}")
        return f"{{{', '.join(values)}}}"

    def _callee(self, bound: Mapping[str, str]) -> str:
        """What goes before the parentheses of a call."""
        function = self._function
        template, scope = function.template_parameters, "::".join(function.scope)
        written = re.findall(r"\w+", " ".join(each.type for each in function.parameters))
        is_deduced = all(
            each.name in written or (each.default and not _is_switched(each, bound))
            for each in template
        )
        arguments = self._after_name()
        if function.is_specialization and function.name in self._index.named_by_result:
            arguments = arguments or f"<{self._result(bound, None).name}>"
        elif function.is_kernel or not is_deduced:
            arguments = arguments or _arguments(template, bound)
        name = function.name + arguments
        if not (owner := self._owner):
            return f"{scope}::{name}" if scope else name
        head = spelling(self._tokens[owner.name_at + 1 : owner.body.start])
        if specialized := re.match(r"<.*>", head.partition(" : ")[0]):
            scope += re.sub(r"\w+", lambda word: bound.get(word[0], word[0]), specialized[0])
        else:
            scope += _arguments(function.owner_template_parameters, bound)
        if "static" in function.qualifiers:
            return f"{scope}::{name}"
        made = scope + self._object(owner, bound)
        return made if name == "operator()" else f"{made}.{name}"

    def _scalar_call(self, bound: Mapping[str, str], stored: str = "") -> Call:
        """With `stored`, each 16-bit integer holds the bits of a float of that dtype."""
        function = self._function
        types = self._parameter_types(bound)
        result = self._result(bound, types[0] if types else None)
        for parameter, own in zip(function.parameters, types, strict=True):
            if not own.is_number and not parameter.default:
                raise UsageError(f"It is not a scalar function: it takes a {parameter.type}.")
        if not result.is_number:
            what = "nothing" if result.form is Form.VOID else "no single number"
            raise UsageError(f"It is not a scalar function: it returns {what}.")
        if not self._index.cooperating.isdisjoint(self._body):
            raise UsageError("It is not a scalar function: it exchanges values between threads.")
        passed, ranges = [], {}
        dtypes = {"result": result.dtype or ("i8" if result.name == "int8_t" else "i32")}
        for at, (parameter, own) in enumerate(zip(function.parameters, types, strict=True)):
            if parameter.default and at and own.name != "bool":
                break
            word = ARGUMENTS[at] if at < len(ARGUMENTS) else _HELD_AT[own.form]
            if stored and word in ARGUMENTS and own.name in _SIXTEEN_BITS:
                dtypes[word] = stored
                passed.append(f"{self._language.bit_casts[stored][0]}({word})")
                continue
            if word in ARGUMENTS:
                dtypes[word] = own.dtype or "i32"
                if not own.dtype:
                    ranges[word] = _INTEGER_RANGES.get(own.name, _OTHER_INTEGERS)
            is_typed = word in ARGUMENTS and (own.dtype or own.name == "int")
            passed.append(word if is_typed else f"({own.name}){word}")
        code = f"{self._callee(bound)}({', '.join(passed)})"
        if stored and result.name in _SIXTEEN_BITS:
            dtypes["result"], code = stored, f"{self._language.bit_casts[stored][1]}({code})"
        return Call("expr", code, (Launch((), dtypes),), ranges, is_guess=bool(stored))

    def _require_scalar(self, numeric: set[str]) -> None:
        """Raise the reason why it is no scalar function, if it is none with float for these."""
        self._scalar_call(defaultdict(str, dict.fromkeys(numeric, "float")))

    def _scalar_calls(self, bound: Mapping[str, str]) -> list[Call]:
        plain = self._scalar_call(bound)
        guesses = (self._scalar_call(bound, dtype) for dtype in self._language.bit_casts)
        return [plain, *(guess for guess in guesses if guess.code != plain.code)]

    def _kernel_calls(self, bound: Mapping[str, str]) -> list[Call]:
        """One call, or two if it has switches: with all of them off, and with all of them on."""
        function = self._function
        given = {
            each.name or f"#{at}": self._types.read(each.type, bound)
            for at, each in enumerate(function.parameters)
            # Metal supplies the parameters that are in no address space.
            if self._language.marks_device_code or re.search(r"\b(device|constant)\b", each.type)
        }
        span = function.declaration.body
        body = Brackets(self._tokens[span.start : span.stop])
        has_loop = not {"for", "while"}.isdisjoint(self._body)
        off, on = (tuple(launches(given, body, switch)) for switch in ("0", "1"))
        call = Call("entry", self._callee(bound), off, has_loop=has_loop)
        return [call] if on == off else [call, replace(call, launches=on)]

    def _takes_floats(self, numeric: set[str]) -> bool:
        function = self._function
        bound = dict.fromkeys(numeric, "float")
        types = self._parameter_types(bound)
        if function.is_kernel:
            return any(own.form is Form.FLOAT for own in types)
        result = self._result(bound, None)
        is_constructor = function.name == function.owner
        if not types or is_constructor:
            return False
        return any(own.form is Form.FLOAT and own.is_number for own in (*types, result))

    def _may_use_floats(self, numeric: set[str]) -> bool:
        """Whether it may compute with floats, as through a pointer or a type that is not known."""
        function, bound = self._function, dict.fromkeys(numeric, "float")
        if function.name == function.owner:
            return False
        types = self._parameter_types(bound)
        result = self._result(bound, None)
        return (
            any(own.form is Form.FLOAT for own in (*types, result))
            or (result.form is Form.OTHER and any(own.name == result.name for own in types))
            or any(own in self._language.floats or _FLOAT_LITERAL.match(own) for own in self._body)
        )

    def _refuse(self, numeric: set[str]) -> None:
        """Raise the reason why a function that takes and gives no single float has no call."""
        if self._function.is_kernel:
            raise UsageError("None of its parameters is an array of floats.")
        if self._function.parameters:
            self._require_scalar(numeric)
            raise UsageError("It is not a scalar function: it takes and returns only integers.")
        raise UsageError("It is not a scalar function: it has no parameter.")

    def calls(self) -> Iterator[Call]:
        """No call if it computes with no float. Raises UsageError if it cannot be called."""
        function = self._function
        template = (*function.owner_template_parameters, *function.template_parameters)
        numeric = self._numeric(template)
        if not self._takes_floats(numeric):
            if self._may_use_floats(numeric):
                self._refuse(numeric)
            return
        written = [word for each in function.parameters for word in each.type.split()]
        if function.is_kernel and not self._index.cooperating.isdisjoint(self._body + written):
            raise NeedsReference(ROW_KERNEL)
        if numeric and _FOR_INTEGERS.fullmatch(function.name):
            raise UsageError("Its name suggests that it is a template for integers.")
        own = {each.name for each in function.parameters}
        if self._index.set_by_host.intersection(self._body) - own:
            raise UsageError("It reads a variable that the host sets, whose value is not known.")
        # A class is often a template of the type that its methods are called with.
        of_class = filter(is_type_parameter, function.owner_template_parameters)
        numeric |= {each.name for each in of_class if each.name and not each.default}
        if not function.is_kernel:  # A parameter that is no number is the plainer reason.
            self._require_scalar(numeric)
            numeric |= {each.name for each in template if _may_be_a_float(each)}
        last = self._tokens[function.declaration.span.stop - 1].line
        definition = Definition(Location(function.file, function.line), last)
        for bound in bindings(template, numeric, self._language, self._index.enumerators):
            made = self._kernel_calls(bound) if function.is_kernel else self._scalar_calls(bound)
            yield from (replace(call, definitions=(definition,)) for call in made)
