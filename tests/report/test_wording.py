import dataclasses
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from ulpcheck.config.regimes import build_regimes
from ulpcheck.config.settings import RegimeSettings
from ulpcheck.floats.dtypes import F32
from ulpcheck.model.result import Example
from ulpcheck.model.tally import Witness
from ulpcheck.report.tables import Column
from ulpcheck.report.terminal import layout
from ulpcheck.report.wording import numbers
from ulpcheck.report.wording.ranges import within_budget


def example(got=0.0, exact="0", args=(0.0,)):
    return Example(args, got, exact, {}, False, "any", witness=Witness((), 0))


@pytest.mark.parametrize(
    ("got", "exact", "shown"),
    [
        (0.0, "5.9e-8", ("0", "5.9e-8")),
        (1.0, "1.0000003", ("1", "1.0000003")),
        (2.5, "2.49499", ("2.5", "2.49")),
        (3.4028234663852886e38, "3.402823669e+38", ("3.402823e38", "3.402824e38")),
        (float("inf"), "1.234e+5000", ("inf", "1.23e5000")),
        (float("nan"), "-0", ("nan", "-0")),
        (0.0, "1.1763e-434294488438283373569158753", ("0", "1.17e-434294488438283373569158753")),
        (1.0, "undecided", ("1", "undecided")),
    ],
)
def test_got_and_exact_have_the_digits_that_matter(got, exact, shown):
    assert numbers.got_and_exact(example(got, exact)) == shown


@given(st.floats(-1e300, 1e300), st.integers(1, 10**9))
def test_a_result_half_a_ulp_or_more_away_never_looks_exact(got, halves):
    exact = Decimal(got) + Decimal(float(np.spacing(got))) * halves / 2
    shown = [Decimal(text) for text in numbers.got_and_exact(example(got, f"{exact:.24e}"))]
    assert shown[0] != shown[1]
    assert abs(shown[1] - exact) <= abs(exact) / 200


@pytest.mark.parametrize(
    ("value", "shown"), [(1.0, "1"), (0.99999994, "0.9999999"), (31.999, "31.999"), (88.72, "88.7")]
)
def test_an_input_beside_a_small_integer_does_not_look_like_it(report, value, shown):
    assert numbers.point(report.results[0].definition, example(args=(value,))) == shown


def test_an_error_just_over_its_bound_does_not_look_like_it():
    assert numbers.error_figure(4.0002, passed=False) == "4.0002"
    assert numbers.error_figure(3.9998, passed=True) == "4"


@pytest.mark.parametrize(
    ("failing", "shown"),
    [(0, "rare"), (1, "1 input"), (500, "<0.1%"), (10**6 - 1, "99.9%"), (10**6, "100%")],
)
def test_only_all_is_100_percent_and_a_count_has_its_unit(report, failing, shown):
    regime = dataclasses.replace(report.results[0].regimes[0], inputs=10**6, failing=failing)
    assert numbers.share(regime) == shown


@pytest.mark.parametrize(
    ("exhaustive", "sentence"),
    [
        (False, "Within budget, as far as sampled, for 0.1 ≤ x ≤ 0.644 and x ≥ 0.645."),
        (True, "Within budget for 0.1 ≤ x ≤ 0.6441 and x ≥ 0.6442."),
    ],
)
def test_ranges_never_take_in_the_failure_between_them(report, exhaustive, sentence):
    ranges = tuple(map(tuple, np.float32([[0.1, 0.6441], [0.6442, np.inf]]).tolist()))
    result = dataclasses.replace(report.results[0], within_budget=ranges, exhaustive=exhaustive)
    assert within_budget(result) == sentence


@pytest.mark.parametrize(
    ("where", "text"),
    [
        ("abs(x) > 1 / MIN", "|x| > 8.51e+37"),
        ("exact >= MAX / 16 and x != 0", "exact ≥ 2.13e+37 and x ≠ 0"),
        ("x / MAX / 2 < MIN", "x / 3.4e+38 / 2 < 1.18e-38"),
        ("x < MAX / 2 ** 4", "x < 3.4e+38 / 2 ^ 4"),
        ("not np.isfinite(x)", "x is ±inf or NaN"),
    ],
)
def test_a_condition_is_described_in_figures(where, text):
    assert (
        build_regimes({"own": RegimeSettings(where=where)}, {"x": F32}, F32)[0].regime.text == text
    )


@given(st.lists(st.text("ab ≤漢", max_size=150), min_size=3, max_size=3))
def test_a_table_keeps_every_character_within_100_columns(row):
    lines = [
        line.plain for line in layout.table([dict(zip(map(Column, "123"), row, strict=True))])[1:]
    ]
    assert max(map(cell_len, lines)) <= 100
    assert sorted("".join(lines).replace(" ", "")) == sorted("".join(row).replace(" ", ""))
