"""Lines are few, and none hides an error that is unlike its own."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ulpcheck.floats.dtypes import F16, F32
from ulpcheck.gate.baseline.entry import Binades
from ulpcheck.gate.baseline.runs import BinadeFigures, pack, round_up, stretches


def cell(ulp, failing=0):
    maxima = {"ulp": ulp, "abs": ulp * 1e-7, "rel": ulp * 1e-7, "noise": 0.0}
    return BinadeFigures(
        1000, ulp <= 0.5, maxima, {"failing": failing, "wrong_class": 0, "flushes": 0}, 0
    )


def test_like_binades_of_both_signs_share_one_line():
    cells = {binade: cell(1.3 + binade % 7 / 60) for binade in range(F32.binades)}
    (line,) = pack(cells, F32)
    assert line.binades == Binades(0, 255, "+-")
    assert line.maxima["ulp"] == pytest.approx(1.4, abs=0.002)


def test_one_bad_binade_gets_a_line_of_its_own():
    cells = {binade: cell(1e6 if binade == 100 else 1.3) for binade in range(256)}
    assert [line.maxima["ulp"] for line in pack(cells, F32)] == [1.3, 1e6, 1.3]


RUNS = st.lists(
    st.tuples(
        st.integers(1, 20),
        st.sampled_from([None, 0.3, 0.6, 0.603, 0.7, 1.0, 1.08, 1.2, 1.45, 9.0]),
        st.sampled_from([0, 0, 3, 500, 1000]),
    ),
    min_size=1,
    max_size=12,
)


@given(RUNS)
def test_each_cell_has_one_line_that_bounds_it_closely(runs):
    figures = [(ulp, failing) for length, ulp, failing in runs for _ in range(length)]
    cells = {b: cell(*own) for b, own in enumerate(figures[: F16.binades]) if own[0]}
    lines = pack(cells, F16)
    for binade, own in cells.items():
        (line,) = (line for line in lines if binade in line.binades.members(F16))
        length = line.binades.last - line.binades.first + 1
        assert bool(line.maxima) == (own.maxima["ulp"] > 0.5)
        assert ("failing" in line.counts) == (own.counts["failing"] > 0)
        if line.maxima:
            assert 1 <= line.maxima["ulp"] / own.maxima["ulp"] <= (1.1 if length >= 12 else 1.01)
    total = sum(line.counts["failing"].total for line in lines if line.counts)
    assert total == sum(own.counts["failing"] for own in cells.values())


@given(st.frozensets(st.integers(0, F16.binades - 1)))
def test_stretches_hold_exactly_their_binades(binades):
    members = [b for piece in stretches(binades, F16) for b in piece.members(F16)]
    assert sorted(members) == sorted(binades)


@given(st.floats(0, allow_infinity=False))
def test_a_figure_is_never_lower_after_it_is_written(value):
    written = float(f"{round_up(value):.4g}")
    assert value <= written
    assert written <= value * 1.001 + 5e-324 or math.isinf(written)


# An error, and the same rounded up to four digits.
STORED = {0.6: 0.6, 0.60001: 0.6001, 0.60009: 0.6001, 0.603: 0.603, 1.23411: 1.235, 99999.0: 1e5}


@given(st.lists(st.tuples(st.sampled_from(list(STORED)), st.sampled_from([0, 3, 4])), max_size=40))
def test_an_exhaustive_line_holds_each_of_its_binades_own_figures(figures):
    lines = pack({b: cell(*own) for b, own in enumerate(figures)}, F16, exhaustive=True)
    for binade, (ulp, failing) in enumerate(figures):
        (line,) = (line for line in lines if binade in line.binades.members(F16))
        assert line.maxima["ulp"] == STORED[ulp]
        peaks = {name: count.peak for name, count in line.counts.items()}
        assert peaks == {0: {}, 3: {"failing": 0.3}, 4: {"failing": 0.4}}[failing]


def test_errors_that_share_a_sampled_line_stay_apart_in_an_exhaustive_record():
    cells = {10: cell(0.6), 11: cell(0.603)}
    assert [line.maxima["ulp"] for line in pack(cells, F16)] == [0.603]
    assert [line.maxima["ulp"] for line in pack(cells, F16, exhaustive=True)] == [0.6, 0.603]


def test_equal_binades_share_an_exhaustive_line():
    assert len(pack(dict.fromkeys(range(F32.binades), cell(1.3)), F32, exhaustive=True)) == 1
