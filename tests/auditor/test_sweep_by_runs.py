"""The sweep by runs gives the tally of the staged sweep that judges every input by itself."""

import numpy as np
import pytest

import ulpcheck
from tests.auditor.test_compiled_judge import (
    BUDGETS,
    EDGES,
    FAULTS,
    assert_identical,
    faulty,
    sweeper_for,
)
from tests.auditor.test_linked_sweep import WHOLE_KERNEL
from tests.kernels import declare
from ulpcheck.auditor.inputs.sets import Span, domain
from ulpcheck.auditor.sweep import device_source, dispatch, staged
from ulpcheck.errors import UsageError


def span_of(text):
    return domain(declare(expr="x", range=text))


# With both ends of the order, where the NaNs are, and a run that changes sign.
SPANS = [
    *map(span_of, [*EDGES, "3.4e38:inf", "-1e-41:1e-41", "-0.503:-0.497"]),
    Span((0,), (20_001,)),
    Span((2**32 - 2**23 - 9_000,), (40_000,)),
    Span((2**32 - 20_001,), (20_001,)),
]


def doubts_of(screened):
    doubts = screened.doubts
    return sorted(zip(doubts.queue, doubts.args[0], doubts.got, strict=True))


def assert_as_staged(kernel, spans, monkeypatch):
    """Returns how many inputs fail."""
    monkeypatch.setattr(staged, "PRECHECK_FROM", 1 << 40)
    sweeper, modes, failing = sweeper_for(kernel, "emulator"), range(len(kernel.builds)), 0
    for span in spans:
        pairs = zip(sweeper.by_runs(span, modes), sweeper.staged(span, modes), strict=True)
        for one, other in pairs:
            assert one.tally.total("inputs") == span.count
            assert_identical(one, other)
            assert doubts_of(one) == doubts_of(other)
            failing += one.tally.total("failing")
    return failing


@pytest.mark.parametrize("budget", [BUDGETS[0], BUDGETS[2], BUDGETS[4]], ids=str)
def test_it_equals_the_staged_sweep(budget, monkeypatch):
    assert assert_as_staged(faulty(14, **budget), SPANS, monkeypatch)


def test_it_equals_the_staged_sweep_where_a_regime_expects_a_number_or_has_no_threshold(
    monkeypatch,
):
    logarithm = {"expr": "faulty(x, x < 0 ? 0 : logf(x))", "ref": "np.log(x)"}
    expecting = {"undefined": {"range": "-1:-0.5", "expect": 0}}
    striped = {"odd": {"where": "np.sin(4000 * x) > 0", "max_ulp": 0.4}}
    for regimes in (expecting, striped):
        assert assert_as_staged(faulty(14, regimes=regimes, **logarithm), SPANS, monkeypatch)


def test_it_equals_the_staged_sweep_for_a_whole_kernel_and_sees_an_unwritten_output(monkeypatch):
    code = FAULTS.replace("SHIFT", "14") + WHOLE_KERNEL
    kernel = declare(code=code, entry="whole", ref="np.expm1(x)")
    assert assert_as_staged(kernel, SPANS, monkeypatch)
    with pytest.raises(UsageError, match="never wrote 1 of"):
        sweeper_for(kernel, "emulator").by_runs(span_of("0.74:0.76"), [0, 1])


def test_it_equals_the_staged_sweep_for_a_callable(monkeypatch):
    def rounded_down(x):
        return np.nextafter(np.expm1(x), np.float32(-np.inf))

    kernel = declare(python=rounded_down, ref="np.expm1(x)", max_ulp=1)
    assert assert_as_staged(kernel, [span_of("0.9:1.1"), *SPANS[1:3]], monkeypatch)


def test_the_precheck_takes_most_runs_of_a_smooth_kernel(monkeypatch):
    # In this copy of the precheck, a run that it adds leaves its inputs out of the count.
    counted, real = "add_counts(row, RUN, failing, e.digest);", device_source.run_judge_source

    def uncounted(*settings):
        return real(*settings).replace(counted, counted.replace("RUN", "0"))

    monkeypatch.setattr(device_source, "run_judge_source", uncounted)
    kernel = declare(expr="expm1f(x)", range="1:2")
    span = domain(kernel)
    for screened in sweeper_for(kernel, "emulator").by_runs(span, [0, 1]):
        assert screened.tally.total("inputs") < span.count / 10


def test_an_audit_that_takes_it_finds_one_wrong_input(monkeypatch):
    monkeypatch.setattr(dispatch, "RUNS_FROM", 1 << 17)
    monkeypatch.delattr(dispatch.Sweeper, "staged")
    kernel = ulpcheck.Kernel(expr="x == 1.2345f ? 2.436f : expm1f(x)", ref="np.expm1(x)")
    for result in ulpcheck.audit(kernel, backend="emulator", range="1:1.5").results:
        assert result.exhaustive and result.failing == 1
        assert result.worst.args == (np.float32(1.2345),)
