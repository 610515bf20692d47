"""Evaluates an expression on a device: plainly, or with a bound on its own error."""

from collections.abc import Mapping

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.formula.expression import Expression
from ulpcheck.reference.cpp import plainly, read
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.screen import NoScreen, Screen


def cuda_exact() -> str:
    """The declaration of `Exact`, which is what a reference returns."""
    return read("exact")


def cuda_prelude() -> str:
    """What `cuda_expression` and `cuda_reference` need before them."""
    return cuda_exact() + read("prelude")


def cuda_expression(expression: Expression) -> str:
    """A C++ expression, a double or a bool, in variables of the same names."""
    return plainly(expression)


def cuda_reference(reference: Reference, arguments: Mapping[str, Dtype], wide: bool) -> str | None:
    """The source of `Exact reference(double x, ...)`, or None if the device cannot bound it."""
    if reference.expression is None:
        return None
    screen = Screen(reference.expression, arguments, wide)
    try:
        body = "\n    ".join(screen.statements())
    except NoScreen:
        return None
    parameters = ", ".join(f"double {name}" for name in arguments)
    return (
        f"namespace ulpref {{\n{''.join(screen.parts)}"
        f"ULPREF Exact screen({parameters}) {{\n    {body}\n}}\n}}\n"
        f"ULPREF Exact reference({parameters}) {{\n"
        f"    return ulpref::screen({', '.join(arguments)});\n}}\n"
    )
