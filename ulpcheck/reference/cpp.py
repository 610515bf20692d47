"""Spells numbers, primitives and whole expressions in CUDA C++, in plain double."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path

from ulpcheck.formula.expression import Expression
from ulpcheck.formula.functions import CONDITIONS, PRIMITIVES
from ulpcheck.reference import numpy_ops


@functools.cache
def read(name: str) -> str:
    return (Path(__file__).parent / "cuda" / f"{name}.cuh").read_text(encoding="utf-8")


def literal(value: float) -> str:
    if math.isfinite(value):
        return f"({value.hex()})"
    if math.isnan(value):
        return "ulpref::not_a_number()"
    return "(-ulpref::infinity())" if value < 0 else "(ulpref::infinity())"


def call(op: str, operands: Sequence[str]) -> str:
    template = PRIMITIVES[op].cuda
    return template.format(*operands) if "{}" in template else f"{template}({', '.join(operands)})"


def plainly(expression: Expression, prefix: str = "") -> str:
    """A C++ double or bool, in variables that have the expression's names after `prefix`."""
    names: list[str] = []
    lines = []
    for i, step in enumerate(expression.steps):
        if step.operands:
            value = call(step.op, [names[j] for j in step.operands])
            lines.append(
                f"const {'bool' if step.op in CONDITIONS else 'double'} ulpref{i} = {value};"
            )
            names.append(f"ulpref{i}")
        else:
            names.append(
                f"double({prefix}{step.name})" if step.name else literal(numpy_ops.leaf(step))
            )
    # A lambda names the steps, which the text of one expression would have to repeat.
    return f"[&] {{ {' '.join(lines)} return {names[-1]}; }}()"
