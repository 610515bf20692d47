"""Tells which function of a spec a kernel computes."""

import functools
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from ulpcheck.config.keys import Table
from ulpcheck.errors import UsageError, suggest
from ulpcheck.formula.expression import Expression
from ulpcheck.formula.parser import parse
from ulpcheck.model.kernel import ARGUMENTS

FOLDER = Path(__file__).parent / "specs"

_CALL = re.compile(r"\s*(\w+)\s*\(\s*x\s*(,\s*y\s*)?\)\s*")


@functools.cache
def functions() -> Mapping[str, Table]:
    return tomllib.loads((FOLDER / "functions.toml").read_text(encoding="utf-8"))


@functools.cache
def _by_name() -> Mapping[str, str]:
    return {
        name: function
        for function, row in functions().items()
        for name in (function, f"{function}f", *row.get("names", ()))
    }


def _shape(expression: Expression) -> int:
    """Equal for two expressions that do the same operations, in whatever order of steps."""
    shapes: list[int] = []
    for step in expression.steps:
        operands = tuple(shapes[index] for index in step.operands)
        shapes.append(hash((step.op, step.name, str(step.number), operands)))
    return shapes[-1]


@functools.cache
def _forms(function: str) -> tuple[Expression, ...]:
    return tuple(parse(form, ARGUMENTS) for form in functions()[function]["forms"])


def arity(function: str) -> int | None:
    """None for a function that no expression spells."""
    return next((len(form.variables) for form in _forms(function)), None)


def named(name: str) -> tuple[str, str]:
    """A name as a spec would spell it, and the function that it stands for."""
    spelling = "".join(name.lower().split())
    if spelling not in _by_name():
        raise UsageError(f'no spec knows a function "{name}". {suggest(spelling, functions())}')
    return spelling, _by_name()[spelling]


def inferred(name: str, expr: str, reference: Expression | None) -> tuple[str, str] | None:
    """As `named`, from the reference, or failing that the kernel's name.

    An `expr` that only calls an intrinsic of that function gives the intrinsic's spelling.
    """
    function = _by_name().get(name)
    if reference is not None:
        shape = _shape(reference)
        # The name usually is the answer, which saves parsing every form.
        candidates = [function, *functions()] if function else functions()
        function = next((f for f in candidates if shape in map(_shape, _forms(f))), function)
    if function is None:
        return None
    call = _CALL.fullmatch(expr)
    return call[1] if call and _by_name().get(call[1]) == function else function, function
