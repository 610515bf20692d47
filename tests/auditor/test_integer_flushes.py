"""An integer result whose argument was flushed."""

import pytest

import ulpcheck


@pytest.mark.parametrize("allowed", [False, True])
def test_a_flush_that_changes_an_integer_is_a_flush_and_no_wrong_class(allowed):
    kernel = ulpcheck.Kernel(
        expr="x > 0",
        ref="np.where(x > 0, 1, 0)",
        dtype="i32,x=f32",
        mode="fast",
        max_ulp=0.5,
        allow_flush=allowed,
        samples=1024,
        search=0,
    )
    (result,) = ulpcheck.audit(kernel, backend="emulator").results
    assert (result.passed, result.wrong_class, result.counts["undecided"]) == (allowed, 0, 0)
    assert result.flushes > 0
