"""Writes a program as a function named `fixed`."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ulpcheck.fix.branches import Program
from ulpcheck.fix.languages import OPERATORS, TESTS, Language, Spelling
from ulpcheck.fix.machine import constant
from ulpcheck.floats.dtypes import BF16, F32, F64, Dtype
from ulpcheck.formula.functions import CONDITIONS
from ulpcheck.formula.terms import Term, negative
from ulpcheck.model.kernel import Kernel

NAME = "fixed"

_CHOICE, _SUM, _UNARY, _ATOM = 0, 4, 6, 7  # Levels of binding, around those of OPERATORS.
_LONGEST = 54  # A longer expression is given a name.
_LONG_POLYNOMIAL = 4  # With this many coefficients, each has a line of its own.
_Text = tuple[str, int]  # Code, and how tightly its outermost operator binds.


@dataclass(frozen=True)
class Style:
    """How a program's steps are spelt."""

    dtype: Dtype  # What it computes in.
    precise: frozenset[str] = frozenset()  # Operations that fast math must leave alone.
    unflushed: frozenset[Term] = frozenset()  # Steps that must keep subnormals.
    unflushed_conversions: bool = False  # To and from float64.


def write(kernel: Kernel, language: Language, program: Program, style: Style) -> str:
    """The function, after any declarations that it needs."""
    return _Writer(kernel, language, style).function(program)


def _within(text: _Text, level: int) -> str:
    return text[0] if text[1] >= level else f"({text[0]})"


def _is_negative(term: Term) -> bool:
    return term.op == "negative" if term.varies else constant(term) < 0


def _polynomial(term: Term) -> tuple[Term, list[float]]:
    """The term as a polynomial by Horner's rule: its step, and its coefficients from the lowest."""
    if term.op != "add" or term.operands[0].number is None:
        return term, []
    first, rest = term.operands
    sign = -1 if rest.op == "negative" else 1
    rest = rest.operands[0] if sign < 0 else rest
    for step, inner in itertools.permutations(rest.operands) if rest.op == "multiply" else ():
        if inner.number is not None:
            return step, [constant(first), sign * constant(inner)]
        inner_step, higher = _polynomial(inner)
        if higher and inner_step is step:
            return step, [constant(first), *(sign * each for each in higher)]
    return term, []


class _Writer:
    def __init__(self, kernel: Kernel, language: Language, style: Style) -> None:
        self.kernel, self.language, self.style = kernel, language, style
        self.type = language.types[style.dtype.name]
        self.declarations: dict[str, None] = {}  # An ordered set.
        self.arguments: dict[str, str] = {}  # What each argument that is used is called.
        # Of the piece that is being written:
        self.statements: list[str] = []
        self.named: dict[Term, str] = {}
        self.uses: Counter[Term] = Counter()

    def function(self, program: Program) -> str:
        body = []
        for piece, threshold in zip(program.pieces, program.thresholds, strict=False):
            assert program.key
            self._start(program.key, share=False)
            test = f"{_within(self._text(program.key), _SUM)} < {self._number(threshold)[0]}"
            *steps, last = self._returning(piece.term)
            if steps or len(test + last) > 88:
                body += [f"if ({test}) {{", *(f"    {line}" for line in (*steps, last)), "}"]
            else:
                body.append(f"if ({test}) {last}")
        body += self._returning(program.pieces[-1].term)
        types = self.language.types
        widened = [
            f"const {self.type} {own} = {self._converted(name, dtype, self.style.dtype)};"
            for name, dtype in self.kernel.arguments.items()
            if (own := self.arguments.get(name, name)) != name
        ]
        parameters = ", ".join(f"{types[d.name]} {n}" for n, d in self.kernel.arguments.items())
        head = f"{self.language.qualifier} {types[self.kernel.dtype.name]} {NAME}({parameters}) {{"
        lines = [*self.declarations, head, *(f"    {line}" for line in widened + body), "}"]
        return "\n".join(lines) + "\n"

    def _start(self, term: Term, share: bool = True) -> None:
        self.statements, self.named = [], {}
        operands = (operand for part in term.parts for operand in part.operands)
        self.uses = Counter(operands) if share else Counter()

    def _returning(self, term: Term) -> list[str]:
        if term.name and self.kernel.arguments[term.name] is self.kernel.dtype:
            return [f"return {term.name};"]
        self._start(term)
        result = self._converted(self._text(term)[0], self.style.dtype, self.kernel.dtype)
        return [*self.statements, f"return {result};"]

    def _converted(self, text: str, source: Dtype, target: Dtype) -> str:
        if source is target:
            return text
        if self.style.unflushed_conversions and {source, target} == {F32, F64}:
            return self._spelt(
                self.language.unflushed["widen" if target is F64 else "narrow"], text
            )
        if self.style.unflushed_conversions and (source, target) == (BF16, F64):
            return self._converted(self._converted(text, BF16, F32), F32, F64)
        cast = f"{self.language.types[target.name]}({{}})"
        return self.language.conversions.get((source.name, target.name), cast).format(text)

    def _spelt(self, spelling: Spelling, *operands: str) -> str:
        if spelling.declaration:
            self.declarations[spelling.declaration] = None
        return spelling.template.format(*operands)

    def _number(self, value: float) -> _Text:
        with np.errstate(all="ignore"):
            size = self.style.dtype.numpy.type(abs(value))
        if not math.isfinite(size):
            text = "NAN" if math.isnan(size) else "INFINITY"
        elif math.frexp(size)[0] == 0.5 and not 1e-4 <= size < 1e7:
            text = f"0x1p{math.frexp(size)[1] - 1}"
        elif size and not 1e-4 <= size < 1e7:
            text = np.format_float_scientific(size, trim="-", exp_digits=1).replace("+", "")
        else:
            text = np.format_float_positional(size, trim="0")
        if math.isfinite(size) and self.style.dtype is F32:
            text += "f"
        return (f"-{text}", _UNARY) if math.copysign(1, value) < 0 else (text, _ATOM)

    def _text(self, term: Term) -> _Text:
        if term.name:
            same = self.kernel.arguments[term.name] is self.style.dtype
            own = term.name if same else term.name + self.type[0]
            return self.arguments.setdefault(term.name, own), _ATOM
        if not term.varies:
            return self._number(constant(term))
        if term in self.named:
            return self.named[term], _ATOM
        if term.op == "multiply":  # Constants such as sqrt(2) * 0.70710678f round to 1.
            for factor, other in itertools.permutations(term.operands):
                if not factor.varies and self._number(constant(factor)) == self._number(1):
                    return self._text(other)
        step, coefficients = _polynomial(term)
        if len(coefficients) >= _LONG_POLYNOMIAL and not self.style.unflushed & {*term.parts}:
            return self._horner(term, step, coefficients), _ATOM
        text = self._operation(term)
        is_short = term.op in ("negative", "abs") and bool(term.operands[0].name)
        is_repeated = self.uses[term] > 1 and not is_short
        if is_repeated or (self.uses[term] and len(text[0]) > _LONGEST):
            name = self._name(term, "t")
            kind = "bool" if term.op in (*CONDITIONS, *TESTS, "equal") else self.type
            self.statements.append(f"const {kind} {name} = {text[0]};")
            return name, _ATOM
        return text

    def _name(self, term: Term, letter: str) -> str:
        """A new name for the term: x2 for the square of x, or else t, t2, t3 and so on."""
        if term.op == "multiply" and term.operands[0] is term.operands[1] and term.operands[0].name:
            name = f"{term.operands[0].name}2"
        else:
            earlier = sum(name[0] == letter for name in self.named.values())
            name = f"{letter}{earlier + 1}" if earlier else letter
        self.named[term] = name
        return name

    def _horner(self, term: Term, step: Term, coefficients: list[float]) -> str:
        """Writes a polynomial with one coefficient on each line, and returns its name."""
        self.uses[step] += 1
        factor = _within(self._text(step), _UNARY)
        name = self._name(term, "p")
        self.statements.append(f"{self.type} {name} = {self._number(coefficients[-1])[0]};")
        for value in reversed(coefficients[:-1]):
            rest = f"{'-' if value < 0 else '+'} {self._number(abs(value))[0]}"
            self.statements.append(f"{name} = {name} * {factor} {rest};")
        return name

    def _operation(self, term: Term) -> _Text:
        op, language = term.op, self.language
        special = language.precise.get(op) if op in self.style.precise else None
        if term in self.style.unflushed:
            special = language.unflushed[op]
        if op == "add" and not special:
            return self._sum(*term.operands)
        operands = [self._text(operand) for operand in term.operands]
        if special:
            return self._spelt(special, *(text for text, _ in operands)), _ATOM
        if op in OPERATORS:
            symbol, level = OPERATORS[op]
            if symbol[0] == "<" and not term.operands[0].varies:  # x > 0 reads better than 0 < x.
                symbol, operands = symbol.replace("<", ">"), operands[::-1]
            left, right = _within(operands[0], level), _within(operands[1], level + 1)
            return f"{left} {symbol} {right}", level
        if op == "where":
            return "{} ? {} : {}".format(*(_within(each, 1) for each in operands)), _CHOICE
        if op in ("negative", "logical_not"):
            (inner,) = operands
            if op == "negative" and inner[1] > _SUM and not inner[0].startswith("-"):
                # -(a * b) and (-a) * b are the same number.
                return f"-{inner[0]}", min(inner[1], _UNARY)
            return f"{'-' if op == 'negative' else '!'}{_within(inner, _ATOM)}", _UNARY
        suffix = language.float_suffix if self.style.dtype is F32 else ""
        name = TESTS.get(op) or language.functions[op] + suffix
        return f"{name}({', '.join(text for text, _ in operands)})", _ATOM

    def _sum(self, a: Term, b: Term) -> _Text:
        if _is_negative(a) and not _is_negative(b):
            a, b = b, a
        symbol = "+"
        if _is_negative(b):
            symbol, positive = "-", negative(b)
            self.uses[positive] += self.uses[b] - 1
            b = positive
        left, right = _within(self._text(a), _SUM), _within(self._text(b), _SUM + 1)
        return f"{left} {symbol} {right}", _SUM
