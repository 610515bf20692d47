"""Works out a bound that a spec gives as a formula, such as "tan inherits from sin(x) / cos(x)".

The formula is evaluated on intervals, as WebGPU's conformance tests do it. Each operation widens
its result by the error that the spec allows it. The bound is the farthest that the last interval
reaches from the exact value. It is an expression, so every judge can evaluate it at each input.
"""

import ast
import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ulpcheck.config.keys import Table
from ulpcheck.config.spec_function import functions, named
from ulpcheck.config.spec_tables import clause_condition, row_bounds, spec_document
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.formula.expression import ARGUMENTS, Expression, Step
from ulpcheck.formula.parser import Builder, parse

NAME = re.compile(r"\binherited_(wgsl|metal_fast)_(\w+)")

_ROUNDED = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply"}
# A hair below a power of two, the gap is the smaller one, which these specs take as its ULP.
_BELOW = "(1 - 2**-40)"


def bound_name(spec: str, function: str) -> str:
    """The name that stands for the inherited bound in a budget, a regime and a baseline."""
    return f"inherited_{spec.replace('-', '_')}_{function}"


def inherits(spec: str, function: str, dtype: Dtype) -> bool:
    document = spec_document(spec)
    has_formula = "derived" in document["functions"].get(function, {})
    return has_formula and dtype.name in document.get("inherits", ())


def _copied(builder: Builder, expression: Expression, names: Mapping[str, int]) -> int:
    """Add an expression's steps to the builder, with these steps for its variables."""
    placed: list[int] = []
    for step in expression.steps:
        operands = tuple(placed[index] for index in step.operands)
        if step.name in names:
            placed.append(names[step.name])
        else:
            placed.append(builder.add(Step(step.op, operands, step.name, step.number)))
    return placed[-1]


@dataclass(frozen=True)
class _Interval:
    """The steps that hold its ends. Both are NaN where the spec allows any result."""

    low: int
    high: int


@dataclass(frozen=True)
class _Evaluator:
    builder: Builder
    rows: Table  # The spec's, by function.
    dtype: Dtype

    def step(self, text: str, **names: int) -> int:
        constants = {"MAX": self.dtype.largest, "MIN": self.dtype.smallest_normal}
        return _copied(self.builder, parse(text, list(names), constants), names)

    def gap(self, value: int) -> int:
        """The ULP of a value."""
        binade = f"logb(max(abs(v) * {_BELOW}, MIN))"
        return self.step(f"exp2({binade} - {self.dtype.precision - 1})", v=value)

    def on_grid(self, rounding: str, value: int) -> int:
        """The next value of the dtype, by floor or ceil."""
        return self.step(f"{rounding}(v / gap) * gap", v=value, gap=self.gap(value))

    def extreme(self, which: str, steps: Sequence[int]) -> int:
        unique = dict.fromkeys(steps)
        return functools.reduce(lambda a, b: self.builder.call(which, [a, b]), unique)

    def stored(self, low: int, high: int) -> _Interval:
        """A value as it may be stored: a subnormal may be flushed, and overflow is unspecified."""
        ends = ("0 if 0 < a < MIN else a", "0 if -MIN < b < 0 else b")
        text = "({}) if -MAX <= a and b <= MAX else nan"
        return _Interval(*(self.step(text.format(end), a=low, b=high) for end in ends))

    def rounded(self, exact: Sequence[int]) -> _Interval:
        """The result of a correctly rounded operation. Both specs allow either neighbour."""
        low, high = self.extreme("minimum", exact), self.extreme("maximum", exact)
        return self.stored(self.on_grid("floor", low), self.on_grid("ceil", high))

    def error(self, row: Table, names: Mapping[str, int]) -> int:
        """The absolute error that a row or a clause allows. It is NaN if that has no bound."""
        scales = {"ulp": self.gap(names["exact"]), "abs": self.step("1")}
        limits = [
            self.step(f"({limit}) * scale", scale=scales[metric], **names)
            for metric, limit in row_bounds(row, self.dtype).items()
        ]
        error = self.extreme("maximum", limits) if limits else self.step("nan")
        for clause in reversed(row.get("clauses", {}).values()):
            condition = self.step(clause_condition(clause, self.dtype), **names)
            error = self.builder.call("where", [condition, self.error(clause, names), error])
        return error

    def call(self, function: str, operands: Sequence[_Interval]) -> _Interval:
        """A function's result. Over intervals this narrow, its extremes are at their ends."""
        row = self.rows[function]
        if "derived" in row:
            return self.formula(row["derived"], dict(zip(ARGUMENTS, operands, strict=False)))
        ends = [dict.fromkeys((operand.low, operand.high)) for operand in operands]
        corners = [dict(zip(ARGUMENTS, own, strict=False)) for own in itertools.product(*ends)]
        exact = [self.step(functions()[function]["forms"][0], **corner) for corner in corners]
        if function in _ROUNDED.values() or "distance" in row_bounds(row, self.dtype):
            return self.rounded(exact)
        lows, highs = [], []
        for corner, value in zip(corners, exact, strict=True):
            error = self.error(row, {**corner, "exact": value})
            lows.append(self.builder.call("subtract", [value, error]))
            highs.append(self.builder.call("add", [value, error]))
        low, high = self.extreme("minimum", lows), self.extreme("maximum", highs)
        if function == "divide":  # The divisor may lie on both sides of zero.
            divisor = operands[1]
            low = self.step("v if a > 0 or b < 0 else nan", v=low, a=divisor.low, b=divisor.high)
        return self.stored(self.on_grid("ceil", low), self.on_grid("floor", high))

    def formula(self, text: str, arguments: Mapping[str, _Interval]) -> _Interval:
        return self._value(ast.parse(text, mode="eval").body, arguments)

    def _value(self, node: ast.expr, arguments: Mapping[str, _Interval]) -> _Interval:
        def value(operand: ast.expr) -> _Interval:
            return self._value(operand, arguments)

        if not any(isinstance(n, ast.Name) and n.id in arguments for n in ast.walk(node)):
            if isinstance(node, ast.Constant):  # The tables' plain numbers fit every dtype.
                return _Interval(*[self.step(ast.unparse(node))] * 2)
            return self.rounded([self.step(ast.unparse(node))])
        match node:
            case ast.Name(name):
                return arguments[name]
            case ast.UnaryOp(ast.USub(), operand):
                own = value(operand)
                return _Interval(self.step("-v", v=own.high), self.step("-v", v=own.low))
            case ast.BinOp(left, symbol, right):
                function = "divide" if isinstance(symbol, ast.Div) else _ROUNDED[type(symbol)]
                return self.call(function, [value(left), value(right)])
            case ast.Call(ast.Name(name), operands):
                return self.call(named(name)[1], [value(operand) for operand in operands])
            case ast.IfExp(test, body, orelse):
                points = {name: own.low for name, own in arguments.items()}
                condition, a, b = self.step(ast.unparse(test), **points), value(body), value(orelse)
                pairs = ((a.low, b.low), (a.high, b.high))
                return _Interval(*(self.builder.call("where", [condition, *p]) for p in pairs))
        raise AssertionError(ast.unparse(node))


@functools.cache
def _bound(spec: str, function: str, dtype: Dtype) -> Expression:
    """The largest absolute error, over the arguments and `exact`. It is NaN where there is none."""
    if not inherits(spec, function, dtype):
        raise UsageError(f"spec {spec} has no formula for {function} in {dtype.name}.")
    builder = Builder()
    evaluator = _Evaluator(builder, spec_document(spec)["functions"], dtype)
    arguments = [evaluator.stored(*[builder.variable(name)] * 2) for name in ARGUMENTS]
    allowed = evaluator.call(function, arguments)
    ends = {"a": allowed.low, "b": allowed.high, "exact": builder.variable("exact")}
    # The margins keep a result at the very end inside, however float64 rounds these.
    text = "max(b - exact, exact - a) * (1 + 2**-20) + abs(exact) * 2**-44"
    farthest = evaluator.step(text, **ends)
    return builder.finish(bound_name(spec, function), farthest)


def parse_with_inherited(
    text: str, variables: Sequence[str], constants: Mapping[str, float], dtype: Dtype
) -> Expression:
    """As `parse`, for a text that may hold the names of inherited bounds."""
    bounds = {
        found[0]: _bound(found[1].replace("_", "-"), found[2], dtype)
        for found in NAME.finditer(text)
    }
    written = parse(text, [*variables, *bounds], constants)
    if not bounds:
        return written
    for name, bound in bounds.items():
        if missing := bound.variables - set(variables):
            raise UsageError(f"{name} needs the argument {min(missing)}.")
    builder = Builder()
    names = {name: _copied(builder, bound, {}) for name, bound in bounds.items()}
    return builder.finish(written.text, _copied(builder, written, names))
