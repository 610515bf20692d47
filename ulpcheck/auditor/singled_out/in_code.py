"""Turns the comparisons in a kernel's compiled code into functions of its inputs."""

from collections.abc import Sequence

import numpy as np

from ulpcheck.auditor.singled_out.flips import Comparisons
from ulpcheck.floats.dtypes import DTYPES, F32, F64, Array
from ulpcheck.frontends.compiled import CompiledRunner
from ulpcheck.model.kernel import Kernel
from ulpcheck.ptx.comparisons import find_comparisons
from ulpcheck.ptx.reader import read
from ulpcheck.ptx.syntax import TYPE_BITS
from ulpcheck.ptx.terms import Term, evaluate, read_as
from ulpcheck.toolchain.arguments import Argument, ArrayArgument

_MOST_TERMS = 160  # It keeps the time small. Past it, only a comparison's constant is tried.


def _passed(argument: Argument) -> str | bytes:
    """A parameter's value, as `find_comparisons` takes it."""
    if isinstance(argument, ArrayArgument):
        return argument.starts_as or argument.name
    return argument.tobytes() if isinstance(argument, np.generic) else b""


def _meanings(kernel: Kernel, kind: str, constant: Term) -> list[float]:
    """The values that a constant may stand for. An integer may be a float's bits, or their top."""
    with np.errstate(all="ignore"):
        bits = evaluate(constant, {}, {})
    found = [read_as(kind, bits)]
    for dtype in {F32, *kernel.arguments.values()} if kind not in DTYPES else ():
        if dtype.is_float and dtype.bits == TYPE_BITS[kind]:
            found.append(read_as(dtype.name, bits))
        elif dtype == F64 and TYPE_BITS[kind] == 32:
            found.append(F64.widen(bits << np.uint64(32)))
    return [float(value[0]) for value in found]


def _all_terms(term: Term, found: set[Term]) -> None:
    if term not in found:
        found.add(term)
        for operand in term.operands:
            _all_terms(operand, found)


def code_comparisons(kernel: Kernel, runner: CompiledRunner) -> Comparisons:
    """The comparisons that the runner's entry can reach, with the scalars that it is given."""
    module, passed = runner.module, [_passed(argument) for argument in runner.arguments]
    found = find_comparisons(read(module.ptx), module.entry, kernel.arguments, passed)

    traced, constants = [], []
    for kind, *both in (each for each in found if each[0] not in ("pred", "b128")):
        terms = [side for side in both if isinstance(side, Term)]
        if len(terms) == 2 and any(term.varies for term in terms):
            traced.append((kind, terms[0], terms[1]))
        # Where branches meet, a term tells of only one of them. So the constant is tried too.
        constants += [n for term in terms if not term.varies for n in _meanings(kernel, kind, term)]
    solved: list[tuple[str, Term, Term]] = []
    needed: set[Term] = set()
    for kind, left, right in sorted(traced, key=lambda each: each[1].depth + each[2].depth):
        if len(needed) < _MOST_TERMS:
            solved.append((kind, left, right))
            _all_terms(left, needed)
            _all_terms(right, needed)

    def sides(args: Sequence[Array]) -> list[tuple[Array, Array]]:
        given, known = dict(zip(kernel.arguments, args, strict=True)), dict[Term, Array]()

        def value(kind: str, term: Term) -> Array:
            return read_as(kind, evaluate(term, given, known))

        return [(value(kind, left), value(kind, right)) for kind, left, right in solved]

    return Comparisons(sides, constants)
