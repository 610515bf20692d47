"""The key `saturate`: what becomes of a value that is too large for fp8 or an integer."""

from dataclasses import replace

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.formula.expression import Expression
from ulpcheck.formula.functions import ROUNDINGS
from ulpcheck.reference.definition import Reference


def _unsaturated(expression: Expression) -> Expression:
    steps = (
        replace(step, op=op) if (op := f"{step.op}_unsaturated") in ROUNDINGS else step
        for step in expression.steps
    )
    return Expression(expression.text, tuple(steps))


def with_saturation(
    saturate: bool | None, dtype: Dtype, reference: Reference | None
) -> tuple[Dtype, Reference | None]:
    """The result's dtype, and the reference with its roundings to fp8, as the key has them."""
    if saturate is None:
        return dtype, reference
    unsaturated = reference
    if reference and reference.expression:
        written = reference.written and _unsaturated(reference.written)
        unsaturated = replace(
            reference, meaning=_unsaturated(reference.expression), written=written
        )
    if not saturate:
        return replace(dtype, saturates=False), unsaturated
    if not dtype.saturates and unsaturated == reference:
        raise UsageError(
            f"saturate is for fp8 and integers, and the result is {dtype.name}. If it saturates, "
            f"say so in the reference: np.clip(..., -{dtype.largest:.9g}, {dtype.largest:.9g})."
        )
    return dtype, reference
