"""Every sweep with a precheck gives the tally of the one that judges each input by itself."""

import dataclasses

import pytest

from tests.auditor.test_compiled_judge import assert_identical, sweeper_for
from tests.auditor.test_linked_sweep import joined_ptx, linked_on_emulator
from tests.kernels import declare
from ulpcheck.auditor.inputs.sets import domain
from ulpcheck.auditor.sweep import staged


@pytest.fixture
def agreed_tally(monkeypatch):
    """Gives a kernel's tally in its one mode, once every way to sweep has agreed on it."""

    def sweep(kernel):
        sweeper, span = sweeper_for(kernel, "emulator"), domain(kernel)
        monkeypatch.setattr(staged, "PRECHECK_FROM", 1 << 40)
        (slow,) = sweeper.staged(span, [0])
        monkeypatch.setattr(staged, "PRECHECK_FROM", 0)
        linked = linked_on_emulator(kernel, joined_ptx(kernel))
        for (fast,) in (sweeper.staged(span, [0]), sweeper.by_runs(span, [0]), linked.linked(span)):
            assert_identical(fast, slow)
        return slow.tally

    return sweep


def test_a_zero_whose_sign_is_in_doubt_is_not_taken_as_right(agreed_tally):
    # The exact value is negative, and too small for a double to show it. So +0 is wrong. The first
    # result gives the binade a largest error, without which no precheck would settle a run.
    kernel = declare(
        expr="x == 1e-35f ? 1.0f : 0.0f",
        ref="x*x*x*x*x*x*x*x*x*x - 2*x*x*x*x*x*x*x*x*x*x",
        range="1e-35:1.002e-35",
        signed_zero=True,
        mode="precise",
    )
    tally = agreed_tally(kernel)
    assert tally.total("doubtful") == tally.total("inputs") - 1


def test_an_allowed_zero_does_not_fail_beside_a_larger_error(agreed_tally):
    kernel = declare(expr="x == 1.0f ? 1e30f : 0.0f", ref="x", range="1:1.005", mode="precise")
    (build,) = kernel.builds
    budgets = tuple(dataclasses.replace(each, allow_zero=True) for each in build.budgets)
    kernel = dataclasses.replace(kernel, builds=(dataclasses.replace(build, budgets=budgets),))
    assert agreed_tally(kernel).total("failing") == 1


def test_the_sign_of_a_half_precision_zero_stays_in_doubt_too(monkeypatch):
    kernel = declare(
        expr="x == __half(1) && y == __half(1) ? x : x - x",
        ref="np.exp(-800 * x) * np.exp(-800 * y) - 2 * np.exp(-900 * x) * np.exp(-900 * y)",
        dtype="f16",
        range={"x": "1:1.01", "y": "1:8"},
        signed_zero=True,
        mode="precise",
    )
    monkeypatch.setattr(staged, "PRECHECK_FROM", 0)
    (screened,) = sweeper_for(kernel, "emulator").staged(domain(kernel), [0])
    assert screened.tally.total("doubtful") == screened.tally.total("inputs") - 1
