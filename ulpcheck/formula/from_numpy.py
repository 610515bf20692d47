"""Turns a NumPy function into an expression, by calling it on symbols."""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from types import BuiltinFunctionType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ulpcheck.formula.expression import Expression
from ulpcheck.formula.functions import ALIASES, DEFINITIONS, PRIMITIVES
from ulpcheck.formula.parser import FILLS, Builder, parse
from ulpcheck.formula.row_calls import REDUCTIONS, reduction_formula

# The function has already rounded its constants. These are the ones that people mean exactly.
_CONSTANTS = {
    math.pi: "pi",
    2 * math.pi: "2 * pi",
    math.pi / 2: "pi / 2",
    math.pi / 4: "pi / 4",
    1 / math.pi: "1 / pi",
    2 / math.pi: "2 / pi",
    math.e: "e",
    math.log(2): "log(2)",
    math.log(10): "log(10)",
    1 / math.log(2): "1 / log(2)",
    math.sqrt(2): "sqrt(2)",
    math.sqrt(0.5): "sqrt(0.5)",
    1 / math.sqrt(2): "sqrt(0.5)",
    math.sqrt(math.pi): "sqrt(pi)",
    math.sqrt(2 * math.pi): "sqrt(2 * pi)",
    math.sqrt(2 / math.pi): "sqrt(2 / pi)",
    1 / math.sqrt(2 * math.pi): "1 / sqrt(2 * pi)",
    1 / 3: "1 / 3",
    2 / 3: "2 / 3",
    1 / 6: "1 / 6",
}


def trace(text: str, function: Callable[..., Any], arguments: Sequence[str]) -> Expression | None:
    """What the function computes, or None if it does more than combine known functions."""
    builder = Builder()
    symbols = [_Symbol(builder, builder.variable(name)) for name in arguments]
    try:
        if getattr(function, "__module__", "") == "math":
            return parse(f"math.{function.__name__}({', '.join(arguments)})", arguments)
        return builder.finish(text, _index(builder, _with_traced_math(function)(*symbols)))
    except (Exception, SystemExit):  # The user's code can raise anything.
        return None


def _with_traced_math(function: Callable[..., Any]) -> Callable[..., Any]:
    """A copy of the function, in whose globals the functions of `math` take symbols too."""
    if not isinstance(function, FunctionType):
        return function
    names = {name: _stand_in(value) for name, value in function.__globals__.items()}
    copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


class _TracedScipy:
    """Stands for scipy or scipy.special, whose reductions would turn a symbol into an array."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(self._module, name))


def _stand_in(value: Any) -> Any:
    if isinstance(value, ModuleType) and value.__name__ in ("scipy", "scipy.special"):
        return _TracedScipy(value)
    for name in ("softmax", "log_softmax", "logsumexp"):
        if value is getattr(sys.modules.get("scipy.special"), name, _stand_in):
            return functools.partial(_reduce, name)
    if value is math:
        return SimpleNamespace(**{name: _stand_in(own) for name, own in vars(math).items()})
    if type(value) is not BuiltinFunctionType or value.__module__ != "math":
        return value
    name = "ieee_remainder" if value is math.remainder else value.__name__

    def traced(*operands: Any) -> Any:
        symbol = next((each for each in operands if isinstance(each, _Symbol)), None)
        return value(*operands) if symbol is None else symbol._call(name, operands)

    return traced


def _reduce(name: str, row: "_Symbol", *by_position: Any, **by_name: Any) -> "_Symbol":
    text = reduction_formula(name, by_position, by_name)
    return _Symbol(row.builder, row.builder.read(text, [row.index]))


def _index(builder: Builder, value: Any) -> int:
    if isinstance(value, _Symbol):
        return value.index
    number = np.asarray(value).item()
    if isinstance(number, int):
        return builder.number(int(number))
    number = float(number)
    if abs(number) in _CONSTANTS:
        sign = "-" if number < 0 else ""
        return builder.read(f"{sign}({_CONSTANTS[abs(number)]})")
    is_short = number != 0 and math.isfinite(number) and float(f"{number:.12g}") == number
    return builder.number(Fraction(repr(number)) if is_short and abs(number) > 1e-300 else number)


class _Symbol(NDArrayOperatorsMixin):
    def __init__(self, builder: Builder, index: int) -> None:
        self.builder, self.index = builder, index

    def _call(self, name: str, operands: Sequence[Any]) -> "_Symbol":
        if name == "polyval":
            *coefficients, x = (_index(self.builder, each) for each in (*operands[0], operands[1]))
            return _Symbol(self.builder, self.builder.polynomial(coefficients, x))
        if ALIASES.get(name, name) not in PRIMITIVES.keys() | DEFINITIONS.keys() | FILLS.keys():
            raise TypeError(name)
        indices = [_index(self.builder, operand) for operand in operands]
        return _Symbol(self.builder, self.builder.call(name, indices, own=True))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options.keys() - {"out"}:
            return NotImplemented
        result = self._call(ufunc.__name__, inputs)
        for target in options.get("out", ()):
            target.index = result.index
            return target
        return result

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        if function.__name__ in REDUCTIONS:
            return _reduce(function.__name__, *inputs, **options)
        return NotImplemented if options else self._call(function.__name__, inputs)

    def __array__(self, *arguments: Any, **options: Any) -> Any:
        raise TypeError("a symbol has no values")

    def __bool__(self) -> bool:
        raise TypeError("a branch cannot be traced")

    def astype(self, dtype: Any) -> "_Symbol":
        spelling = "longdouble" if np.dtype(dtype) == np.longdouble else np.dtype(dtype).name
        return _Symbol(self.builder, self.builder.cast(self.index, spelling))

    def __getattr__(self, name: str) -> Any:
        if name not in REDUCTIONS:
            raise AttributeError(name)
        return functools.partial(_reduce, name, self)

    @property
    def shape(self) -> tuple[None, "_Symbol"]:
        """Only the length of a row is known."""
        return None, _Symbol(self.builder, self.builder.row_operation("row_length", [self.index]))

    def __getitem__(self, key: Any) -> "_Symbol":
        first, last = key
        every = (Ellipsis, slice(None))
        if (last is None and first in every) or (first is None and last in every):
            return self
        if first not in every:
            raise TypeError("only the last axis can be indexed")
        if isinstance(last, slice):
            name, limits = "row_slice", [last.start, last.stop, last.step]
        else:
            name, limits = "row_index", [last]
        operands = [_index(self.builder, math.nan if each is None else each) for each in limits]
        return _Symbol(self.builder, self.builder.row_operation(name, [self.index, *operands]))
