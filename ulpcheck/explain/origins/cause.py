"""Decides which step of a replay is to blame, and why.

It starts with every step exact, and lets them round one by one, in order. The *source* is the step
whose rounding does the result most harm. If that step's own error is small, the origin is the later
step that magnifies it most.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ulpcheck.explain.origins import exact
from ulpcheck.explain.origins.replay import Replay
from ulpcheck.floats.dtypes import DTYPES, F32, Dtype
from ulpcheck.model.origin import Cause
from ulpcheck.reference import balls
from ulpcheck.reference.balls import Value

_SUMS = ("add", "subtract", "fma", "fdim", "fmod", "ieee_remainder")
_JUMPS = ("trunc", "floor", "ceil", "rint", "round_away", "to_integer")
_MOST_OF = 0.75
_LEAST_GAIN = 2  # A step that magnifies an error less than this only passes it on.
_LARGE = 16  # An error of this many ULP is a fault of its own, unless it is magnified as much.


@dataclass(frozen=True)
class Verdict:
    cause: Cause
    step: int
    source: int | None = None  # The step whose error `step` magnifies.
    flushed_operand: bool = False
    adds_up: bool = False  # Other steps' errors are a large part of the result's.
    in_formula: bool = False  # The formula differs from the reference, with no rounding at all.


@dataclass(frozen=True)
class _Rounding:
    """All steps' values before and after one step is let round. Those after it are exact."""

    step: int
    before: Sequence[Value]
    after: Sequence[Value]
    harm: float  # What it adds to the result's error.


def _worst_rounding(replay: Replay, due: Value, dtype: Dtype) -> _Rounding | None:
    """The rounding that does most harm, or None if the exact formula is as wrong already."""
    computed, values = replay.as_computed(), replay.all_exact()
    final, so_far = (exact.error(own[-1], due, dtype) for own in (computed, values))
    worst, most = None, so_far
    for index, value in enumerate(computed):
        if repr(value) == repr(values[index]):
            continue
        after = replay.changed(values, index, value)
        error = so_far if after[-1] is None else exact.error(after[-1], due, dtype)
        if error < final / 4:  # Whatever came before was small, or has been undone.
            worst, most = None, 0.0
        if error - so_far > most:
            most = error - so_far
            worst = _Rounding(index, values, after, most)
        values, so_far = after, error
    return worst


def _magnifier(replay: Replay, rounding: _Rounding) -> tuple[int, float]:
    """The later step that most enlarges the rounding's relative error, and by what factor."""
    changes = list(map(exact.difference, rounding.after, rounding.before))
    best = (rounding.step, 1.0)
    for index in replay.taken():
        arriving = max((changes[at] for at in replay.formula.steps[index].operands), default=0)
        if index > rounding.step and arriving and changes[index] / arriving > best[1]:
            best = (index, changes[index] / arriving)
    return best


def _nearest(value: Value, dtype: Dtype) -> Value:
    return balls.from_float(float(dtype.widen(dtype.round(exact.to_float(value)))))


def _loses(replay: Replay, index: int) -> bool:
    """Whether a step's result differs from the exact one for its operands."""
    computed = replay.as_computed()
    return exact.difference(computed[index], replay.exact_step(index, computed)) > 0


def _out_of_range(replay: Replay, rounding: _Rounding) -> Verdict | None:
    """The verdict, if the step or one of its operands leaves the range of its type."""
    steps, index = replay.formula.steps, rounding.step
    step, got, wanted = steps[index], replay.got[index], rounding.before[index]
    own = DTYPES.get(step.dtype)
    size = abs(exact.to_float(wanted))
    fusion = replay.fusion(index)  # Its product never rounds, but may be what leaves the range.
    if own and not exact.is_special(wanted) and size > own.largest and abs(got) >= own.largest:
        is_product = fusion and math.isinf(replay.got[fusion.product])
        return Verdict(Cause.OVERFLOW, fusion.product if fusion and is_product else index)
    lost = exact.difference(rounding.after[index], wanted)
    is_tiny = own and own.is_float and size < own.smallest_normal and type(wanted) is not float
    if step.approximate and got:  # Its own error may be far more than a subnormal's rounding.
        is_tiny = is_tiny and (exact.ulps(rounding.after[index], wanted, step.dtype) or 0) <= 2
    if own and is_tiny and abs(got) <= own.smallest_normal and lost > 2.0**-own.precision:
        product = abs(replay.got[fusion.product]) if fusion else math.inf
        is_product = fusion and product < own.smallest_normal and _loses(replay, fusion.product)
        return Verdict(Cause.UNDERFLOW, fusion.product if fusion and is_product else index)
    if own and repr(_nearest(wanted, own)) == repr(rounding.after[index]):
        return None
    # An instruction that flushes reads a subnormal operand as zero.
    flushed = list(rounding.before)
    for at in step.operands:
        if steps[at].dtype == F32.name and abs(replay.got[at]) < F32.smallest_normal:
            flushed[at] = math.copysign(0.0, replay.got[at])
    remaining = exact.difference(rounding.after[index], replay.exact_step(index, flushed))
    return (
        Verdict(Cause.UNDERFLOW, index, flushed_operand=True) if remaining < lost / _LARGE else None
    )


def _is_approximation(replay: Replay, rounding: _Rounding, due: Value, dtype: Dtype) -> bool:
    """Whether a function's own error is to blame, where a right rounding would have done."""
    index, step = rounding.step, replay.formula.steps[rounding.step]
    wanted, own = rounding.before[index], DTYPES.get(step.dtype)
    error = exact.ulps(rounding.after[index], wanted, step.dtype)
    if error is None or own is None:
        return step.approximate
    is_right = repr(rounding.after[index]) == repr(_nearest(wanted, own))
    if is_right or (error <= 1 and not step.approximate):
        return False
    magnifier, gain = _magnifier(replay, rounding)
    # A right rounding can be lucky at one input, but would be magnified as much at the next.
    if gain > max(error, _LARGE) and replay.formula.steps[magnifier].op not in _JUMPS:
        return False
    if error > _LARGE:
        return True
    mended = replay.changed(rounding.before, index, _nearest(wanted, own))[-1]
    harm = exact.error(mended, due, dtype) - exact.error(rounding.before[-1], due, dtype)
    return harm <= 2.0 ** (2 - dtype.precision) and harm < rounding.harm / 2


def _in_formula(replay: Replay, due: Value) -> Verdict:
    """The step to blame where no rounding is: one that makes or drops a special value, if any."""
    values, steps = replay.all_exact(), replay.formula.steps
    taken = [index for index in replay.taken() if steps[index].operands]

    def changes(index: int, test: str) -> bool:
        holds = balls.is_nan if test == "nan" else exact.is_special
        return holds(values[index]) != any(holds(values[at]) for at in steps[index].operands)

    suspects = []
    if balls.is_nan(values[-1]) or balls.is_nan(due):
        made = balls.is_nan(values[-1])
        suspects = [at for at in taken if changes(at, "nan") and balls.is_nan(values[at]) == made]
    elif exact.is_special(values[-1]) or exact.is_special(due):
        suspects = [at for at in taken if changes(at, "infinity")]
    last = max((at for at in taken if steps[at].op != "convert"), default=len(steps) - 1)
    inputs = [values[at] for at, step in enumerate(steps) if step.op == "variable"]
    only_sign = type(values[-1]) is float and type(due) is float
    if suspects or only_sign or any(map(exact.is_special, [*inputs, values[-1], due])):
        return Verdict(Cause.SPECIAL_VALUE, suspects[0] if suspects else last, in_formula=True)
    return Verdict(Cause.APPROXIMATION, last, in_formula=True)


def blame_step(replay: Replay, due: Value, dtype: Dtype) -> Verdict:
    """The origin of the error in a replay's result, where `due` is the reference's value."""
    rounding = _worst_rounding(replay, due, dtype)
    if rounding is None:
        return _in_formula(replay, due)
    steps, index = replay.formula.steps, rounding.step
    if verdict := _out_of_range(replay, rounding):
        return verdict
    if _is_approximation(replay, rounding, due, dtype):
        return Verdict(Cause.APPROXIMATION, index)
    values = (rounding.before[index], rounding.after[index])
    if steps[index].dtype in DTYPES and (
        any(map(exact.is_special, values)) or all(type(own) is float for own in values)
    ):
        return Verdict(Cause.SPECIAL_VALUE, index)
    magnifier, gain = _magnifier(replay, rounding)
    own = DTYPES.get(steps[index].dtype, dtype)
    if gain > (_LARGE if own.precision < dtype.precision else _LEAST_GAIN):
        cause = Cause.CANCELLATION if steps[magnifier].op in _SUMS else Cause.AMPLIFICATION
        return Verdict(cause, magnifier, index)
    if steps[index].op == "number":  # It has no line, but the step that uses it does.
        user = next((at for at in replay.taken() if index in steps[at].operands), index)
        return Verdict(Cause.NARROW_TYPE, user, index)
    whole = exact.error(replay.as_computed()[-1], due, dtype)
    return Verdict(Cause.NARROW_TYPE, index, adds_up=rounding.harm < _MOST_OF * whole)
