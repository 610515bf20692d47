"""Where an error is born, in words."""

import math
from collections.abc import Sequence

from ulpcheck.floats.dtypes import DTYPES, F32
from ulpcheck.floats.text import shortest
from ulpcheck.model.formula import CONDITION
from ulpcheck.model.location import Location
from ulpcheck.model.origin import Cause, ErrorOrigin, TracedStep
from ulpcheck.report.wording import numbers
from ulpcheck.report.wording.text import printable

_DIGITS = 3  # Of a value whose last digits do not matter.
_NO_RIGHT_DIGIT = 0.1  # A relative error.
_EVERYDAY = 40  # Binades from 1.


def place_text(place: Location) -> str:
    """A file and line, such as ops.cuh:60."""
    if not place.file:
        return "no source line"
    is_whole_expression = place.file == "expr" and place.line == 1
    return "expr" if is_whole_expression else printable(f"{place.file}:{place.line}")


def value_text(value: float, dtype: str, in_full: bool = True) -> str:
    """A step's value: with all the digits that its type has, or with three."""
    if dtype == CONDITION:
        return "true" if value else "false"
    if not in_full or not math.isfinite(value):
        return numbers.figure(value)
    return numbers.compact(shortest(value, DTYPES[dtype]))


def step_text(step: TracedStep, in_full: bool = True) -> str:
    """A step with the values of its operands, such as hexp(12.2) or 1.5 - 1."""
    name = printable(step.operation.written)
    pairs = zip(step.operands, step.operand_dtypes, strict=True)
    values = [value_text(value, dtype, in_full) for value, dtype in pairs]
    if not values:  # The code returns an argument or a constant as it is.
        return name or "the constant"
    if step.fused:
        position, *factors = step.fused
        values[position] = " * ".join(value_text(v, step.operation.dtype, in_full) for v in factors)
    if step.operation.op == "where":
        return "{} ? {} : {}".format(*values)
    if name.startswith("("):
        return f"{name}{values[0]}"
    if name[:1].isalpha() or name.startswith("_"):
        return f"{name}({', '.join(values)})"
    if len(values) == 1:
        return f"{name}({values[0]})" if values[0].startswith("-") else name + values[0]
    return f" {name.removesuffix('=') if step.operation.dtype != CONDITION else name} ".join(values)


_NOUNS = {
    "add": "a sum",
    "subtract": "a difference",
    "multiply": "a product",
    "divide": "a division",
    "convert": "a conversion",
    "where": "a branch",
    "number": "a constant",
}


def operation_name(step: TracedStep) -> str:
    """What a sentence calls a step: its function, or else a noun for its operator."""
    name = step.operation.written
    if name[:1].isalpha() or name.startswith("_"):
        return printable(name)
    return _NOUNS.get(step.operation.op, printable(name))


def cause_phrase(origin: ErrorOrigin) -> str:
    """The cause in a few words, such as "overflow in hexp"."""
    if origin.formula_value:
        return "the formula differs from the reference"
    return f"{origin.cause} in {operation_name(origin.step)}"


def _gives(step: TracedStep) -> str:
    """What a step gives, beside what is due for its operands."""
    got, due = numbers.told_apart(step.got, step.local)
    return f"{step_text(step)} gives {got}, where {due} is due"


def _overflow(origin: ErrorOrigin) -> str:
    step = origin.step
    size, dtype = numbers.decimal_text(step.local, _DIGITS), DTYPES[step.operation.dtype]
    end = numbers.figure(dtype.largest)
    if size.lstrip("-") == end:
        end, size = numbers.told_apart(dtype.largest, step.local.lstrip("-"))
        size = f"-{size}" if step.local.startswith("-") else size
    return f"{step_text(step, in_full=False)} is {size}, and {dtype.name} ends at {end}"


def _underflow(origin: ErrorOrigin) -> str:
    step = origin.step
    dtype = DTYPES.get(step.operation.dtype, F32)
    if origin.flushed_operand:
        return f"{_gives(step)}, since this mode reads a subnormal operand as 0"
    if step.got:
        limit = numbers.figure(dtype.smallest_normal)
        return f"{_gives(step)}, since {dtype.name} loses digits below {limit}"
    least = dtype.smallest_normal * 2.0 ** (1 - dtype.precision)
    if abs(float(numbers.decimal(step.local))) >= least:
        return f"{_gives(step)}, since it flushes subnormal results to 0"
    return f"{_gives(step)}, since {dtype.name} has nothing below {numbers.figure(least)}"


def _rounding_of(origin: ErrorOrigin) -> str:
    """The step whose error is magnified."""
    assert origin.source
    place = origin.source.operation.location
    where = ""
    if place.line and place != origin.location:
        same_file = place.file == origin.location.file
        where = f" on line {place.line}" if same_file else f" at {place_text(place)}"
    noun = "error" if origin.source.operation.approximate else "rounding"
    return f"the {noun} of {operation_name(origin.source)}{where}"


def _magnified(origin: ErrorOrigin) -> str:
    step = origin.step
    got, exact = numbers.told_apart(step.got, step.exact)
    return f"{step_text(step)} gives {got}, not {exact}, since it magnifies {_rounding_of(origin)}"


def _narrow(origin: ErrorOrigin) -> str:
    dtype = DTYPES.get((origin.source or origin.step).operation.dtype)
    bits = f"{dtype.name} has {dtype.precision} bits" if dtype else "it rounds"
    if origin.source:
        got, due = numbers.told_apart(origin.source.got, origin.source.local)
        return f"the constant {due} is held as {got}, since {bits}"
    others = ". The roundings of other steps add to that" if origin.adds_up else ""
    return f"{_gives(origin.step)}, since {bits}{others}"


def _in_formula(origin: ErrorOrigin) -> str:
    value, due = numbers.told_apart(origin.formula_value, origin.example.exact)
    differs = f"with no rounding at all, the code gives {value} where the reference gives {due}"
    if origin.cause == Cause.APPROXIMATION:
        return differs
    step = origin.step
    return f"{step_text(step)} is {value_text(step.got, step.operation.dtype)}, so {differs}"


def cause_sentence(origin: ErrorOrigin) -> str:
    """The cause, then the operation with its operands, and what goes wrong with it."""
    if origin.formula_value:
        detail = _in_formula(origin)
    elif origin.cause == Cause.OVERFLOW:
        detail = _overflow(origin)
    elif origin.cause == Cause.UNDERFLOW:
        detail = _underflow(origin)
    elif origin.cause in (Cause.CANCELLATION, Cause.AMPLIFICATION):
        detail = _magnified(origin)
    elif origin.cause == Cause.NARROW_TYPE:
        detail = _narrow(origin)
    elif origin.cause == Cause.SPECIAL_VALUE and _is_as_due(origin.step):
        step = origin.step
        detail = f"{step_text(step)} is {value_text(step.got, step.operation.dtype)}"
    elif origin.cause == Cause.APPROXIMATION and origin.step.operation.approximate:
        detail = f"{_gives(origin.step)}, since it runs as an approximate instruction"
    else:
        detail = _gives(origin.step)
    if origin.watched:
        first = "NaN" if math.isnan(origin.step.got) else "infinity"
        detail = f"an instruction of this line makes the first {first}: {detail}"
    return f"{origin.cause}: {detail}"


def _is_as_due(step: TracedStep) -> bool:
    return f"{step.got:g}" == step.local


def _rank(origin: ErrorOrigin) -> tuple[bool, float]:
    """Puts a result with no right digit first, and then the input that is nearest to 1."""
    example = origin.example
    is_close = example.errors.get("rel", 1) < _NO_RIGHT_DIGIT
    sizes = (abs(math.log2(abs(arg))) if abs(arg) > 0 else math.inf for arg in example.args)
    remoteness = max(sizes, default=0)
    return is_close or remoteness > _EVERYDAY, remoteness


def most_telling(origins: Sequence[ErrorOrigin]) -> ErrorOrigin:
    return min(origins, key=_rank)


def by_fault(origins: Sequence[ErrorOrigin]) -> list[list[ErrorOrigin]]:
    """The origins that are one fault, together. The most telling fault comes first."""
    groups: dict[object, list[ErrorOrigin]] = {}
    for origin in origins:
        groups.setdefault(origin.key, []).append(origin)
    return sorted(groups.values(), key=lambda group: _rank(most_telling(group)))
