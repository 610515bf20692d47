"""Collects the steps of a formula, and turns the bits that a register holds into one of them."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

from ulpcheck.floats.dtypes import DTYPES, F32
from ulpcheck.model.formula import CONDITION, INTEGER, NoFormula, Operation
from ulpcheck.model.location import Location
from ulpcheck.ptx.lift.values import Choice, Joined, Slice, Term, Unknown, Value, choose, part

ON_BITS = "works on the bits of a number"

_FOLDED: dict[str, Callable[..., Fraction]] = {
    "convert": operator.pos,
    "negative": operator.neg,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
}
# The last place of these numbers is 1, for a wide range on either side of them.
_MAGIC = {"f32": 1.5 * 2**23, "f64": 1.5 * 2**52}
_LOGIC = {"logical_not": "not", "logical_and": "and", "logical_or": "or"}
_LOGIC_WRITTEN = {"logical_not": "!", "logical_and": "&&", "logical_or": "||"}


def size_of(dtype: str) -> int:
    return DTYPES[dtype].bits // 8


def to_number(bits: int, dtype: str) -> float:
    return float(DTYPES[dtype].widen(bits % (1 << DTYPES[dtype].bits)))


def to_bits(value: float, dtype: str) -> int:
    return int(DTYPES[dtype].round([value])[0])


def in_registers(name: str, count: int) -> str:
    """An instruction as an `Operation` keeps it."""
    return f"{name} {', '.join(['%out', *(f'%in{at}' for at in range(count))])};"


def _fits(value: float | Fraction, dtype: str) -> bool:
    in_range = -F32.largest <= value <= F32.largest
    return in_range and to_number(to_bits(float(value), dtype), dtype) == value


class Steps:
    """The steps so far. `location` and `within` say where the thread is."""

    def __init__(self, is_expression: Callable[[str], bool]) -> None:
        self._is_expression = is_expression  # Whether a file is an `expr`.
        self.found: list[Operation] = []
        self.location = Location()  # The latest line of the user's own code.
        self.within = ""  # The library's function that this line called, if the thread is in one.
        self._index: dict[tuple[Operation, str], int] = {}
        self._of_choice: dict[tuple[Choice, str], int] = {}

    def refusal(self, reason: str) -> NoFormula:
        return NoFormula(reason, self.location)

    def _intern(self, step: Operation) -> int:
        key = (replace(step, value=0.0), step.value.hex())  # So 0 is not -0, and NaN is NaN.
        if key not in self._index:
            self._index[key] = len(self.found)
            self.found.append(step)
        return self._index[key]

    def variable(self, name: str, dtype: str, element: int) -> Term:
        """One element of an argument's array. The step's `value` says which."""
        step = Operation("variable", dtype, written=name, value=float(element))
        return Term(self._intern(step), size_of(dtype))

    def number(self, value: float, dtype: str) -> int:
        return self._intern(Operation("number", dtype, value=float(value)))

    def add(
        self,
        op: str,
        dtype: str,
        operands: Sequence[int],
        written: str,
        ptx: str,
        approximate: bool = False,
    ) -> Value:
        """A new step's result, as a register holds it."""
        if (bits := self._folded(op, dtype, operands)) is not None:
            return bits
        spelt = self.within or written
        if (unrounded := self._rounded_by_magic(op, dtype, operands)) is not None:
            magic = f"{to_bits(_MAGIC[dtype], dtype):#x}"
            ptx = (
                f"{{ .reg .b{8 * size_of(dtype)} magic; mov.b{8 * size_of(dtype)} magic, {magic}; "
                f"add.rn.{dtype} %out, %in0, magic; sub.rn.{dtype} %out, %out, magic; }}"
            )
            op, operands, spelt = "rint", [unrounded], "rint"
        step = Operation(op, dtype, tuple(operands), spelt, 0.0, approximate, self.location, ptx)
        index = self._intern(step)
        if dtype == CONDITION:
            return Choice(index, 1, 0, self.location)
        return Term(index, size_of(dtype))

    def _is_number(self, index: int, value: float) -> bool:
        return self.found[index].op == "number" and self.found[index].value == value

    def _rounded_by_magic(self, op: str, dtype: str, operands: Sequence[int]) -> int | None:
        """The step `a`, if this one is `(a + magic) - magic`, which rounds it to a whole number.

        An `expr` is a formula as its author wrote it, so there the two steps stand.
        """
        if op not in ("add", "subtract") or dtype not in _MAGIC:
            return None
        if self._is_expression(self.location.file):
            return None
        magic, first = _MAGIC[dtype], self.found[operands[0]]
        is_undone = self._is_number(operands[1], magic if op == "subtract" else -magic)
        if not (is_undone and first.op in ("add", "fma") and first.dtype == dtype):
            return None
        *rest, last = first.operands
        if first.op == "add" and self._is_number(rest[0], magic):
            return last
        if not self._is_number(last, magic):
            return None
        if first.op == "add":
            return rest[0]
        ptx = in_registers(f"mul.rn.{dtype}", 2)
        return self._intern(replace(first, op="multiply", operands=(*rest,), written="*", ptx=ptx))

    def _folded(self, op: str, dtype: str, operands: Sequence[int]) -> int | None:
        """The bits of arithmetic on plain constants, if it is exact. A loop may count in floats."""
        steps = [self.found[index] for index in operands]
        if op not in _FOLDED or any(step.op != "number" for step in steps):
            return None
        values = [step.value for step in steps]
        if op == "convert" and (values[0] == 0 or not math.isfinite(values[0])):
            return to_bits(values[0], dtype)
        # A longer constant may stand for a decimal or for pi, which folding would lose.
        if not all(_fits(value, "f32") for value in values):
            return None
        exact = _FOLDED[op](*map(Fraction, values))
        return to_bits(float(exact), dtype) if exact and _fits(exact, dtype) else None

    def dtype_of(self, value: Value) -> str:
        """The dtype of the step whose result a value is. It is empty for any other value."""
        while isinstance(value, Choice):
            value = value.no if isinstance(value.yes, int) else value.yes
        return self.found[value.step].dtype if isinstance(value, Term) else ""

    def step(self, value: Value, dtype: str) -> int:
        """The step whose result is these bits, read as `dtype`."""
        value = part(value, 0, size_of(dtype))
        match value:
            case int():
                return self.number(to_number(value, dtype), dtype)
            case Term() if self.dtype_of(value) == dtype:
                return value.step
            case Slice(term, 0, 1) if dtype == "i8" and self.is_integer(term):
                narrow = self.add(
                    "convert", dtype, [term.step], "(int8_t)", "cvt.s8.s32 %out, %in0;"
                )
                return self.step(narrow, dtype)
            case Choice():
                return self._where(value, dtype)
            case Unknown():
                raise NoFormula(value.reason, value.location)
            case Joined(((0, 2), (upper, 2))) if dtype == "f32" and self.dtype_of(upper) == "bf16":
                ptx = "{ .reg .b16 zero; mov.b16 zero, 0; mov.b32 %out, {zero, %in0}; }"
                wide = self.add("convert", dtype, [self.step(upper, "bf16")], "(float)", ptx)
                return self.step(wide, dtype)
            case Joined(pieces):
                for piece, _ in pieces:
                    if isinstance(piece, Unknown):
                        raise NoFormula(piece.reason, piece.location)
        raise self.refusal(ON_BITS)

    def _where(self, choice: Choice, dtype: str) -> int:
        if (choice, dtype) not in self._of_choice:
            operands = (choice.test, self.step(choice.yes, dtype), self.step(choice.no, dtype))
            ptx = f"selp.b{max(DTYPES[dtype].bits, 16)} %out, %in1, %in2, %in0;"
            step = Operation("where", dtype, operands, "?:", location=choice.location, ptx=ptx)
            self._of_choice[choice, dtype] = self._intern(step)
        return self._of_choice[choice, dtype]

    def logic(self, op: str, *tests: int) -> int:
        ptx = in_registers(f"{_LOGIC[op]}.pred", len(tests))
        step = Operation(op, CONDITION, tests, _LOGIC_WRITTEN[op], location=self.location, ptx=ptx)
        return self._intern(step)

    def truth(self, value: Value) -> Value:
        """A predicate as 1, 0, or one condition's choice between the two."""
        if isinstance(value, int):
            return int(value != 0)
        if isinstance(value, Unknown):
            raise NoFormula(value.reason, value.location)
        if not isinstance(value, Choice):
            raise self.refusal(ON_BITS)
        yes, no = self.truth(value.yes), self.truth(value.no)
        if isinstance(yes, int) and isinstance(no, int):
            return choose(value.test, yes, no, value.location)
        if isinstance(no, int):
            pair = (self._holds(value.test, no == 0), self.test(yes))
            test = self.logic("logical_or" if no else "logical_and", *pair)
        elif isinstance(yes, int):
            pair = (self._holds(value.test, yes == 1), self.test(no))
            test = self.logic("logical_or" if yes else "logical_and", *pair)
        else:
            first = self.logic("logical_and", value.test, self.test(yes))
            second = self.logic("logical_and", self._holds(value.test, False), self.test(no))
            test = self.logic("logical_or", first, second)
        return Choice(test, 1, 0, value.location)

    def _holds(self, test: int, outcome: bool) -> int:
        return test if outcome else self.logic("logical_not", test)

    def test(self, truth: Value) -> int:
        """The step that computes a result of `truth` that depends on the input."""
        assert isinstance(truth, Choice)
        return self._holds(truth.test, truth.yes == 1)

    def select(self, predicate: Value, yes: Value, no: Value) -> Value:
        truth = self.truth(predicate)
        if not isinstance(truth, Choice):
            return yes if truth else no
        sides = (yes, no) if truth.yes else (no, yes)
        return choose(truth.test, *sides, self.location)

    def is_integer(self, value: Value) -> bool:
        return self.dtype_of(value) == INTEGER
