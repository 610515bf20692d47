"""A tally knows its own cells and witnesses."""

import numpy as np

from tests.kernels import declare
from ulpcheck.auditor.judge.tallying import screen_outputs
from ulpcheck.floats.dtypes import F32
from ulpcheck.model.tally import Witness, merge

KERNEL = declare(ref="x", regimes={"low": {"range": "-inf:3"}, "high": {"range": "3:inf"}})
LOW, HIGH = ([regime.name for regime in KERNEL.regimes].index(name) for name in ("low", "high"))
ONE, TWO, MINUS_ONE = 127, 128, 256 + 127  # The sign and exponent fields of these floats.


def tally_of(x, got):
    return screen_outputs(KERNEL, KERNEL.builds[0], [F32.round(x)], F32.round(got)).tally


def test_each_row_has_the_regime_and_binade_of_its_inputs():
    x = [1, 1.5, -1, 2.5, 3.5]
    tally = tally_of(x, x)
    rows = zip(tally.regime, tally.binade, tally.count("inputs"), strict=True)
    assert set(rows) == {(LOW, ONE, 2), (LOW, MINUS_ONE, 1), (LOW, TWO, 1), (HIGH, TWO, 1)}
    assert {i: part.total("inputs") for i, part in tally.by_regime().items()} == {LOW: 4, HIGH: 1}


def test_the_best_witness_is_the_input_and_result_with_the_largest_error():
    tally = merge([tally_of([1, 2], [1.25, 2]), tally_of([1.5, 4], [2, 4.5])])
    assert tally.best_witness("ulp") == Witness((0x3FC00000,), 0x40000000)
    assert tally.best_witness("flushes") is None
    assert tally.rows_with(Witness((0x40800000,), 0x40900000)).any()
    assert not tally.rows_with(Witness((0,), 0)).any()  # What an empty place holds.


def test_taking_a_part_away_leaves_the_counts_of_the_rest():
    rest, part = tally_of([1, 4], [1, 5]), tally_of([1.5], [0])
    assert np.array_equal(merge([rest, part]).minus(part).counts, rest.counts)
