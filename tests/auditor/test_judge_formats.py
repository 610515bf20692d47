"""The host's judge on formats that are not laid out as IEEE's are."""

import dataclasses

import numpy as np
import pytest

from tests.floats.test_dtypes import E4M3, E5M2
from tests.kernels import declare
from ulpcheck.auditor.judge.on_host import describe, judge, screen

SATURATING = dataclasses.replace(E4M3, saturates=True)


@pytest.mark.parametrize(
    ("dtype", "x", "got", "fails"),
    [
        (E4M3, 448, 448, False),  # The top binade holds numbers.
        (E4M3, 256, 448, True),
        (E4M3, 448, np.nan, True),
        (E4M3, 1000, np.nan, False),
        (E4M3, 1000, 448, True),
        (SATURATING, 1000, 448, False),
        (SATURATING, -np.inf, -448, False),
        (SATURATING, 1000, -448, True),
        (SATURATING, 1000, np.nan, True),
        (SATURATING, np.nan, 448, True),
        (E5M2, 1e6, np.inf, False),
        (E5M2, 1e6, 57344, True),
    ],
)
def test_a_conversion_is_judged_by_the_overflow_rule_of_its_format(dtype, x, got, fails):
    kernel = declare(ref="x", dtype="f32", max_ulp=0.5)
    facts = describe(kernel, [kernel.dtype.round([x])], screen(kernel))
    with np.errstate(all="ignore"):
        verdicts = judge(dtype, kernel.builds[0].budgets, facts, dtype.round([got]))
    assert (verdicts.failing.tolist(), verdicts.doubtful.tolist()) == ([fails], [False])
