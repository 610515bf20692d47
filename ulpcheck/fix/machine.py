"""A rough model of a GPU's arithmetic in NumPy. It only ranks candidates, and proves nothing."""

import functools
import math
from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulpcheck.fix.probe import Probe
from ulpcheck.floats.dtypes import F32, Array, Dtype
from ulpcheck.formula.functions import DEFINITIONS
from ulpcheck.formula.parser import formula
from ulpcheck.formula.terms import Term, to_expression
from ulpcheck.reference import numpy_ops
from ulpcheck.reference.host import WIDEST, evaluate

# The steps that are one correctly rounded instruction, which has a form that keeps subnormals.
ARITHMETIC = frozenset({"add", "multiply", "divide", "sqrt", "fma", "negative", "abs"})

# A library function is not correctly rounded. The model moves its result past the exact value, by
# this many times the rounding error, so that a form with fewer calls is preferred.
_USUAL_SPREAD = 2.0
_SPREADS = {
    **dict.fromkeys(("exp", "exp2", "exp10", "tanh", "sinh", "cosh", "arctan2", "arctanh"), 3.5),
    **dict.fromkeys(("tan", "erfc", "erfcx", "ndtr", "gamma", "gammaln"), 6.0),
}
_QUICK: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("fmin", "fmax", "copysign", "trunc", "ceil")},
    "fma": lambda a, b, c: a * b + c,
}

_COSTS = {
    **dict.fromkeys(("negative", "abs", "logical_not"), 0.25),
    "fma": 2.5,  # It is quicker than a product and a sum, but harder to read.
    **dict.fromkeys(("add", "multiply", "fmin", "fmax", "copysign", "where"), 1.0),
    **dict.fromkeys(("less", "less_equal", "equal", "logical_and", "logical_or"), 1.0),
    **dict.fromkeys(("floor", "ceil", "trunc", "rint", "isnan", "isinf", "signbit"), 1.0),
    **dict.fromkeys(("divide", "sqrt"), 4.0),
    **dict.fromkeys(("exp", "exp2"), 6.0),
    "power": 30.0,
}
_FUNCTION_COST = 10.0
_LONG_NUMBER_COST = 3.0  # A long series is quick, but a reader cannot check it.


@functools.lru_cache(maxsize=1 << 15)
def cost(term: Term) -> float:
    """Roughly what the term takes to run and to read, in additions."""
    return sum(map(_cost_of_step, term.parts))


@functools.lru_cache(maxsize=1 << 15)
def _cost_of_step(step: Term) -> float:
    if step.number is not None:
        is_long = min(abs(step.number.numerator), step.number.denominator) > 1 << 8
        return _LONG_NUMBER_COST if is_long else 0.0
    if not step.operands:
        return 0.0
    return _COSTS.get(step.op, _FUNCTION_COST) if step.varies else 0.01


@functools.lru_cache(maxsize=4096)
def constant(term: Term) -> float:
    """The value of a term that has no variable."""
    return float(evaluate(to_expression(term, ""), {}))


Values = dict[Term, Array]


@dataclass(frozen=True)
class Machine:
    """Computes terms at a probe's inputs, with each step rounded to one dtype.

    It fuses nothing, so that no code is chosen for an fma that a compiler is free to leave out.
    """

    probe: Probe
    dtype: Dtype
    flushes: bool = False
    unflushed: Container[Term] | None = ()  # The steps that keep subnormals. None: all arithmetic.
    caution: float = 1.0  # It multiplies the error of each library function.

    def errors(self, term: Term, known: Values | None = None) -> Array:
        """The term's error at each input, in budgets. `known` collects its steps' values."""
        got = np.broadcast_to(self.value(term, {} if known is None else known), self.probe.hi.shape)
        result = self.probe.dtype
        if result is not self.dtype:
            got = result.widen(result.round(got))
        return self.probe.errors(got.astype(np.float64), self.flushes)

    @np.errstate(all="ignore")
    def value(self, term: Term, known: Values) -> Array:
        for part in term.parts:
            if part not in known:
                known[part] = self._step(part, known)
        return known[term]

    def flushed(self, values: Array) -> Array:
        if not self.flushes or self.dtype is not F32:
            return values
        return np.asarray(values * (np.abs(values) >= F32.smallest_normal))

    @property
    def _wide(self) -> Any:
        """The type in which a step is computed before it is rounded."""
        return WIDEST if self.probe.dtype.bits == 64 else np.float64

    def _rounded(self, values: Array) -> Array:
        return np.asarray(values).astype(self.dtype.numpy).astype(self._wide)

    def _step(self, term: Term, known: Values) -> Array:
        if term.name:
            return self._rounded(self.probe.values[term.name])
        if not term.varies:
            return self._rounded(np.array(constant(term)))
        operands = [known[operand] for operand in term.operands]
        if term.op == "where":
            return np.where(*operands)
        keeps = term.op in ARITHMETIC and (self.unflushed is None or term in self.unflushed)
        flush = (lambda values: values) if keeps else self.flushed
        op = term.op
        exact = _exact(op, [each if each.dtype == bool else flush(each) for each in operands])
        if exact.dtype == bool:
            return exact
        result = self._rounded(exact)
        if op not in ARITHMETIC:
            moved = result + (exact - result) * _SPREADS.get(op, _USUAL_SPREAD) * self.caution
            is_normal = np.isfinite(moved) & (np.abs(result) >= self.dtype.smallest_normal)
            result = np.where(is_normal, self._rounded(moved), result)
        return flush(result)


def _exact(op: str, operands: list[Array]) -> Array:
    if op in _QUICK:
        return np.asarray(_QUICK[op](*operands))
    if op in DEFINITIONS:
        narrow = (np.asarray(each, np.float64) for each in operands)
        return numpy_ops.run(formula(DEFINITIONS[op]), dict(zip("xy", narrow, strict=False)))
    if op in numpy_ops.FLOAT64_ONLY:
        operands = [each.astype(np.float64) for each in operands]
    return numpy_ops.compute(op, operands)


def loss(errors: Array, probe: Probe) -> tuple[Array, Array]:
    """What each input counts against a candidate: for failing, and for being near to failing."""
    failing = np.where(errors > 1, probe.weight * (1 + np.log2(np.fmax(errors, 1)) / math.e), 0)
    return failing, np.square(np.square(np.fmin(errors, 1)))
