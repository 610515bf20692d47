"""Parses a NumPy expression into steps that use only primitives. Nothing is ever run."""

import ast
import functools
import math
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from types import MappingProxyType
from typing import Any

from ulpcheck.errors import UsageError, suggest
from ulpcheck.floats.dtypes import F32, F64, find_dtype
from ulpcheck.formula.expression import Expression, Step
from ulpcheck.formula.functions import (
    ALIASES,
    CONDITIONS,
    DEFINITIONS,
    LOGICAL,
    PRIMITIVES,
    ROUNDINGS,
    ROW_OPERATIONS,
)
from ulpcheck.formula.row_calls import REDUCTIONS, reduction_formula
from ulpcheck.formula.syntax import MAX_DEPTH, MAX_EXPONENT, read_exponent, syntax_tree

MAX_STEPS = 2000

_SCIPY = ("", "scipy.special", "special", "sp.special")
_MODULES = (*_SCIPY, "np", "numpy", "math")
_LINALG = ("linalg", "np.linalg", "numpy.linalg", "scipy.linalg")
_WIDE_TYPES = ("float", "float64", "double", "longdouble")
# Functions that take only the shape of their first operand.
FILLS = {"zeros_like": "0", "ones_like": "1", "full_like": "y"}
_FUNCTIONS = frozenset({*PRIMITIVES, *DEFINITIONS, *ALIASES, *FILLS})
_SUGGESTED = (_FUNCTIONS - ROUNDINGS.keys()) | {*REDUCTIONS, "round_to"}
_NUMBERS = {
    "FLT_MAX": (2 - 2.0**-23) * 2.0**127,
    "FLT_MIN": 2.0**-126,
    "DBL_MAX": sys.float_info.max,
    "DBL_MIN": sys.float_info.min,
    "inf": math.inf,
    "nan": math.nan,
}
_NAMED = {"e": "exp(1)", "tau": "2 * pi", "euler_gamma": "-digamma(1)"}
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "remainder",
    ast.Pow: "power",
    ast.BitAnd: "logical_and",
    ast.BitOr: "logical_or",
    ast.And: "logical_and",
    ast.Or: "logical_or",
    ast.USub: "negative",
    ast.UAdd: "positive",
    ast.Not: "logical_not",
    ast.Invert: "logical_not",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_INDEXING = "index only the last axis, as in x[..., 0] or x[..., : cols // 2]."


# Takes the name of a function that the tables lack, and the call's operands, which are read on use.
# Returns the name of a variable that stands for the result, or None if there is no such function.
Foreign = Callable[[str, Iterable[Expression]], str | None]


def parse(
    text: str,
    variables: Sequence[str],
    constants: Mapping[str, float] = MappingProxyType({}),
    foreign: Foreign | None = None,
    rows: bool = False,
) -> Expression:
    """The expression that `text` spells, or a UsageError that says what is wrong with it.

    With `rows` it may read whole rows.
    """
    builder = Builder()
    names = {name: builder.number(value) for name, value in constants.items()}
    names |= {name: builder.variable(name) for name in variables}
    try:
        found = builder.finish(text.strip(), _Reader(builder, text, names, True, foreign).read())
        if found.reduces and not rows:
            raise UsageError("only a reference may reduce a row, index it or name cols.")
        return found
    except UsageError as error:
        shown = " ".join(text[:200].split())
        shown = "".join(c if c.isprintable() else "?" for c in shown)
        shown = shown if len(shown) <= 80 else shown[:77] + "..."
        raise UsageError(f'Cannot read the expression "{shown}": {error}') from None


@functools.cache
def formula(text: str) -> Expression:
    """One of the formulas in the table of primitives."""
    return parse(text, ("x", "y", "v", "x0", "x1", "y0", "y1", "v0", "v1", "w", "wy"))


@functools.cache
def arity(name: str) -> int:
    if name in PRIMITIVES:
        return PRIMITIVES[name].arity
    if name in FILLS:
        return 1 + (FILLS[name] == "y")
    return len(set(re.findall(r"\b[xyz]\b", DEFINITIONS[name])))


def count_arguments(count: int) -> str:
    return "1 argument" if count == 1 else f"{count} arguments"


class Builder:
    """Collects steps. Each method returns the index of the step that holds its value."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._index: dict[Step, int] = {}
        self._varies: list[bool] = []

    def finish(self, text: str, result: int) -> Expression:
        return Expression(text, tuple(self._steps)).part(result)

    def read(self, text: str, operands: Sequence[int] = ()) -> int:
        """A formula of ours, in which x, y and z are the operands."""
        return _Reader(self, text, dict(zip("xyz", operands, strict=False)), own=False).read()

    def variable(self, name: str) -> int:
        return self.add(Step("variable", name=name))

    def number(self, value: float | Fraction) -> int:
        if isinstance(value, float):
            if math.isnan(value):
                return self.add(Step("nan"))
            if math.copysign(1, value) < 0:
                return self.call("negative", [self.number(-value)])
            if math.isinf(value):
                return self.add(Step("inf"))
        return self.add(Step("number", number=Fraction(value)))

    def add(self, step: Step) -> int:
        if step not in self._index:
            if len(self._steps) >= MAX_STEPS:
                raise UsageError(f"it has more than {MAX_STEPS} operations.")
            self._index[step] = len(self._steps)
            self._steps.append(step)
            self._varies.append(bool(step.name) or any(self._varies[i] for i in step.operands))
        return self._index[step]

    def call(self, name: str, operands: Sequence[int], own: bool = False) -> int:
        name = ALIASES.get(name, name)
        if len(operands) != arity(name):
            count = arity(name)
            raise UsageError(f"{name} takes {count_arguments(count)}.")
        computed = any(self._varies[i] and self._steps[i].operands for i in operands)
        own = own and computed and name in ("add", "subtract", "multiply", "divide")
        if name == "subtract":
            name, operands = "add", [operands[0], self.call("negative", operands[1:])]
        if text := DEFINITIONS.get(name) or FILLS.get(name):
            return self.read(text, operands)
        truths = [self._steps[i].op in CONDITIONS for i in operands]
        if name in LOGICAL:
            if not all(truths):
                raise UsageError("&, | and ~ join conditions, as in (x > 0) & (x < 1).")
        elif name == "where":
            test = (
                operands[0] if truths[0] else self.call("not_equal", [operands[0], self.number(0)])
            )
            if truths[1] and truths[2]:
                return self.read("x and y or not x and z", [test, *operands[1:]])
            operands = [test, *map(self._as_number, operands[1:])]
        else:
            operands = [self._as_number(i) for i in operands]
        simpler = self._simplify(name, operands)
        return self.add(Step(name, tuple(operands), own=own)) if simpler is None else simpler

    def row_operation(self, name: str, operands: Sequence[int]) -> int:
        """One of ROW_OPERATIONS."""
        if not self._varies[operands[0]]:
            raise UsageError("a constant is no row. For the length of a row, write cols.")
        return self.add(Step(name, tuple(map(self._as_number, operands))))

    def round_to(self, operand: int, spelling: str) -> int:
        """The nearest value of the dtype that has this name."""
        dtype = find_dtype(spelling)
        if dtype is None:
            raise UsageError(f'"{spelling}" is not a dtype, such as "f16", "bf16" or "e4m3".')
        if dtype.is_float:
            return self.call("positive" if dtype is F64 else f"round_{dtype.name}", [operand])
        return self.read(f"clip(rint(x), -{dtype.sign_bit}, {dtype.largest_bits})", [operand])

    def cast(self, operand: int, spelling: str) -> int:
        """NumPy's astype, which truncates to an integer. A wide float leaves the value exact."""
        if spelling.rpartition(".")[2] in _WIDE_TYPES:
            return self.call("positive", [operand])
        dtype = find_dtype(spelling)
        if dtype and not dtype.is_float:
            return self.call("trunc", [operand])
        return self.round_to(operand, spelling)

    def polynomial(self, coefficients: Sequence[int], x: int) -> int:
        """The highest power comes first."""

        def step(total: int, coefficient: int) -> int:
            return self.call("add", [self.call("multiply", [total, x], True), coefficient], True)

        return functools.reduce(step, coefficients or [self.number(0)])

    def _as_number(self, index: int) -> int:
        if self._steps[index].op not in CONDITIONS:
            return index
        return self.add(Step("where", (index, self.number(1), self.number(0))))

    def _simplify(self, name: str, operands: Sequence[int]) -> int | None:
        first, last = self._steps[operands[0]], self._steps[operands[-1]]
        if name == "signbit" and not first.name:
            # The sign of a computed NaN differs between machines. Take it as a GPU's, which is +.
            return self.read("x and not isnan(y)", [self.add(Step(name, (*operands,))), *operands])
        if name == "negative" and first.op == "negative":
            return first.operands[0]
        if first.op == last.op == "number" and (value := _fold(name, first.number, last.number)):
            return self.number(value)  # Never zero, whose sign a fraction would lose.
        if name == "power" and last.op == "number" and last.number in range(1, 17):
            # Products are quicker than a power, and are seen to be exact when they are.
            half, odd = divmod(int(last.number), 2)
            if not half:
                return operands[0]
            even = self.call("square", [self.call("power", [operands[0], self.number(half)])])
            return self.call("multiply", [even, operands[0]]) if odd else even
        return None


def _fold(name: str, a: Fraction, b: Fraction) -> Fraction | None:
    """Rational arithmetic on two numbers, while they stay small."""
    size = max(abs(a.numerator), a.denominator).bit_length()
    if size > 4 * MAX_EXPONENT:
        return None
    if name == "power":
        return a ** int(b) if a and b.denominator == 1 and abs(b) * size <= MAX_EXPONENT else None
    if name == "divide":
        return a / b if b else None
    if name == "round_f32" and 0 < a < F32.largest:  # So np.float32(0.1) is one number, as 0.1f is.
        below, above = F32.widen(F32.round([float(a) * (1 - 2**-52), float(a) * (1 + 2**-52)]))
        return Fraction(below) if below == above else None
    return {"negative": -a, "abs": abs(a), "add": a + b, "multiply": a * b}.get(name)


class _Reader:
    """Walks one syntax tree."""

    def __init__(
        self,
        builder: Builder,
        text: str,
        names: Mapping[str, int],
        own: bool,
        foreign: Foreign | None = None,
    ) -> None:
        self.builder, self.names, self.own, self.foreign = builder, names, own, foreign
        self.tree, self.source, self.hex_floats = syntax_tree(text)

    def read(self) -> int:
        return self._value(self.tree, 0)

    def _value(self, node: ast.expr, depth: int) -> int:
        if depth > MAX_DEPTH:
            raise UsageError(f"it is nested more than {MAX_DEPTH} deep.")

        def values(*nodes: ast.expr) -> list[int]:
            return [self._value(child, depth + 1) for child in nodes]

        match node:
            case ast.Constant(bool(truth)):
                return self._call("less", [self.builder.number(0), self.builder.number(int(truth))])
            case ast.Constant(int(whole)):
                return self.builder.number(whole)
            case ast.Constant(float()):
                digits = self._text(node).replace("_", "").lower()
                read_exponent(digits.partition("e")[2] or "0")
                return self.builder.number(Fraction(digits))
            case ast.Subscript(ast.Attribute(operand, "shape"), axis):
                if self._option(axis) not in (-1, 1):
                    raise UsageError("only shape[-1], the length of a row, is known.")
                return self.builder.row_operation("row_length", values(operand))
            case ast.Subscript(operand, ast.Tuple([first, last])):
                return self._subscript(values(operand)[0], first, last, depth)
            case ast.Subscript():
                raise UsageError(_INDEXING)
            case ast.Name() | ast.Attribute():
                return self._named(node)
            case ast.NamedExpr(ast.Name(name), value):
                if name in self.names:
                    raise UsageError(f"{name} has a value already. Choose another name.")
                (named,) = values(value)
                self.names = {**self.names, name: named}
                return named
            case ast.BinOp(op=ast.BitXor()):
                raise UsageError("^ is not a power. Write ** instead.")
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return self._call(_OPERATORS[type(op)], values(left, right))
            case ast.UnaryOp(op, operand):
                return self._call(_OPERATORS[type(op)], values(operand))
            case ast.BoolOp(op, operands):
                return self._chain(_OPERATORS[type(op)], values(*operands))
            case ast.Compare(left, ops, rest) if all(type(op) in _OPERATORS for op in ops):
                sides = values(left, *rest)
                tests = [
                    self._call(_OPERATORS[type(o)], sides[i : i + 2]) for i, o in enumerate(ops)
                ]
                return self._chain("logical_and", tests)
            case ast.IfExp(test, body, orelse):
                return self._call("where", values(test, body, orelse))
            case ast.Call(ast.Attribute(operand, "astype"), [dtype], []):
                return self.builder.cast(values(operand)[0], self._text(dtype).strip("'\""))
            case ast.Call(ast.Name("round_to"), [operand, dtype], []):
                return self.builder.round_to(values(operand)[0], self._text(dtype).strip("'\""))
            case ast.Call(ast.Name("round_to")):
                raise UsageError('round_to takes a value and a dtype: round_to(x, "bf16").')
            case ast.Call(ast.Attribute(_, "float16" | "float32" as name), [operand], []):
                return self.builder.round_to(values(operand)[0], name)
            case ast.Call(ast.Name(name), [operand], []) if name in ROW_OPERATIONS and not self.own:
                return self.builder.row_operation(name, values(operand))
            case ast.Call() if reduction := self._reduction(node):
                text, operand = reduction
                return self.builder.read(text, values(operand))
            case ast.Call(ast.Attribute(operand, "clip" | "round" as name), given, []) if (
                self._text(operand) not in _MODULES
            ):
                return self._call(name, values(operand, *given))
            case ast.Call(ast.Name("polyval") | ast.Attribute(_, "polyval") as function, given, []):
                self._split(function)
                if len(given) != 2 or not isinstance(given[0], ast.List | ast.Tuple):
                    raise UsageError("polyval takes a list and a value: np.polyval([2, 1], x).")
                return self.builder.polynomial(values(*given[0].elts), *values(given[1]))
            case ast.Call(function, arguments, []):
                name = self._function(function)
                if name not in _FUNCTIONS:
                    return self._call_foreign(function, arguments, depth)
                if name in ("min", "max") and len(arguments) > 2:
                    return self._chain(name, values(*arguments))
                return self._call(name, values(*arguments))
            case ast.Call():
                raise UsageError("pass arguments by position, not by name.")
        raise UsageError("it may hold only numbers, names, operators and calls of functions.")

    def _reduction(self, call: ast.Call) -> tuple[str, ast.expr] | None:
        """The formula and the operand of a call, if it is of a function or method that reduces."""
        module, _, name = self._text(call.func).replace(" ", "").rpartition(".")
        if name not in REDUCTIONS:
            return None
        given = list(call.args)
        if isinstance(call.func, ast.Attribute) and module not in (*_MODULES, *_LINALG):
            given.insert(0, call.func.value)
        elif name in ("min", "max") and not call.keywords and len(given) > 1:
            # These also name the lesser and the greater of their operands.
            names_axis = module and [self._text(each) for each in given[1:]] == ["-1"]
            if not names_axis:
                return None
        if not given:
            raise UsageError(f"{name} takes an array, as in {name}(x, axis=-1).")
        by_name = {str(keyword.arg): self._option(keyword.value) for keyword in call.keywords}
        return reduction_formula(name, [self._option(n) for n in given[1:]], by_name), given[0]

    def _option(self, node: ast.expr) -> Any:
        """The value of a literal. Anything else stays text, which no option accepts."""
        text = self._text(node)
        if re.fullmatch(r"-?(\w+\.)?inf", text):
            return -math.inf if text.startswith("-") else math.inf
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            return text

    def _subscript(self, row: int, first: ast.expr, last: ast.expr, depth: int) -> int:
        """The value of `row[first, last]`. A new axis changes nothing: all values have two."""
        every, new_axis = ("...", ":"), ("None", "np.newaxis", "numpy.newaxis")
        one, other = self._text(first), self._text(last)
        if (one in every and other in new_axis) or (one in new_axis and other in every):
            return row
        if one not in every:
            raise UsageError(_INDEXING)
        if not isinstance(last, ast.Slice):
            return self.builder.row_operation("row_index", [row, self._value(last, depth + 1)])
        limits = [
            self._value(limit, depth + 1) if limit else self.builder.number(math.nan)
            for limit in (last.lower, last.upper, last.step)
        ]
        return self.builder.row_operation("row_slice", [row, *limits])

    def _call(self, name: str, operands: Sequence[int]) -> int:
        return self.builder.call(name, operands, self.own)

    def _chain(self, name: str, operands: Sequence[int]) -> int:
        return functools.reduce(lambda a, b: self._call(name, [a, b]), operands)

    def _text(self, node: ast.expr) -> str:
        return self.source.encode()[node.col_offset : node.end_col_offset].decode()

    def _split(self, node: ast.expr) -> tuple[str, str]:
        module, _, name = self._text(node).replace(" ", "").rpartition(".")
        if module in self.names or module.startswith("("):
            raise UsageError(
                f'an array has no "{name}" here. Its methods are astype and the reductions over '
                "a row, such as sum and max. Write any other as a function, as in np.abs(x)."
            )
        if module not in _MODULES:
            raise UsageError(f'"{module}" is not np, numpy, math or scipy.special.')
        return module, name

    def _function(self, node: ast.expr) -> str:
        module, name = self._split(node)
        return "ieee_remainder" if (module, name) == ("math", "remainder") else name

    def _call_foreign(self, node: ast.expr, operands: Sequence[ast.expr], depth: int) -> int:
        module, name = self._split(node)
        parts = (self.builder.finish(name, self._value(each, depth + 1)) for each in operands)
        if self.foreign and module in _SCIPY and (variable := self.foreign(name, parts)):
            return self.builder.variable(variable)
        way_out = " For any other, give the reference as module:callable." if self.foreign else ""
        raise UsageError(f'there is no function "{name}". {suggest(name, _SUGGESTED)}{way_out}')

    def _named(self, node: ast.expr) -> int:
        module, name = self._split(node)
        if name in self.names and not module:
            return self.names[name]
        if name in self.hex_floats:
            return self.builder.number(self.hex_floats[name])
        if name in _NUMBERS:
            return self.builder.number(_NUMBERS[name])
        if name == "cols" and not module:
            return self.builder.add(Step("cols"))
        if name == "pi":
            return self.builder.add(Step("pi"))
        if name in _NAMED:
            return self.builder.read(_NAMED[name])
        if ALIASES.get(name, name) in PRIMITIVES.keys() | DEFINITIONS.keys():
            raise UsageError(f"{name} is a function. Call it, as in {self._text(node)}(x).")
        if name in REDUCTIONS and module:
            raise UsageError(f"{name} is a function. Call it, as in {module}.{name}(x, axis=-1).")
        known = [*self.names, *_NUMBERS, *_NAMED, "pi"]
        raise UsageError(f'there is no name "{name}". {suggest(name, known)}')
