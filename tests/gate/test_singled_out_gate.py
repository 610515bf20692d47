"""The gate at thresholds, related arguments and round numbers."""

import dataclasses
import math
import re
import shutil
from fractions import Fraction
from pathlib import Path

import pytest

from ulpcheck.gate.baseline.store import update_baseline

# Its baseline was written before these inputs were tried, and knows of no fault in "gap".
EARLIER = Path(__file__).parent / "version_1_singled_out"
EQUAL = 'range = {x = "300:1000", y = "300:1000"}\ndtype = "f64"'


@pytest.fixture
def earlier(project):
    shutil.copytree(EARLIER, Path(), dirs_exist_ok=True)
    return project


def edit(old, new):
    config = Path("ulpcheck.toml")
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))


def test_unchanged_code_passes_an_earlier_baseline_and_its_unseen_fault_is_told(earlier):
    done = earlier.check()
    assert done.code == 0, done.output
    assert "the baseline never tried. x = 0.35 gives 0," in done.text("note")
    earlier.update()
    again = earlier.check()
    assert again.code == 0
    assert "never tried" not in again.output


def test_a_reciprocal_in_a_floored_quotient_fails_once_the_baseline_is_recorded_again(earlier):
    earlier.update("quotient")
    edit('"floor(x/y)"', '"floor(x*(1.0/y))"')
    done = earlier.check("quotient")
    assert done.code == 1
    shown = re.search(r"x = (\S+), y = (\S+) gives (\S+),", done.text("failure"))
    x, y, got = map(float, shown.groups())
    assert got == math.floor(x * (1 / y)) != Fraction(x) // Fraction(y) == math.floor(x / y)
    assert "may be older than this change" not in done.output


def test_an_earlier_baseline_passes_an_edit_that_closes_the_gap(earlier):
    edit("x > 0.35f ? x+x : 0.0f", "x+x")
    assert earlier.check("gap").code == 0


def test_an_earlier_baseline_passes_a_harmless_edit_beside_a_fault_that_it_never_saw(earlier):
    edit("? x+x :", "? 4*x - 2*x :")
    done = earlier.check("gap")
    assert done.code == 0
    assert re.search("NOT COMPARED: .* x = 0.35 gives 0,", done.text("note"))
    assert "NOT COMPARED: 1 fault that may be new" in done.output
    assert "pass, NOT COMPARED" in done.output
    assert "known failure" not in done.output


def test_a_fault_that_only_a_threshold_shows_is_named_and_fails_once_it_can_be_compared(earlier):
    gap, moved = "x < 0.35f ? 2*x : x > 0.35f ? x+x : 0.0f", "x == 0.41f ? 0.f : 2*x"
    edit(gap, moved)
    assert re.search("NOT COMPARED: .* x = 0.41 gives 0,", earlier.check("gap").text("note"))
    edit(moved, "x + x")
    earlier.update("gap")
    edit("x + x", moved)
    assert "x = 0.41 gives 0," in earlier.check("gap").text("failure")


def test_an_earlier_baseline_fails_an_unseen_fault_where_the_edit_changed_the_samples_bits(earlier):
    # An error of 1 ULP is within budget, so only the fault at 0.41 is left to fail.
    edit("max_ulp = 1", "max_ulp = 1\nallow_growth = true")
    edit("x < 0.35f ? 2*x : x > 0.35f ? x+x : 0.0f", "x == 0.41f ? 0.f : nextafterf(2*x, 9.f)")
    done = earlier.check("gap")
    assert done.code == 1
    assert re.search("x = 0.41 gives 0, .* may be older than this change", done.text("failure"))


def test_an_exhaustive_entry_of_format_1_fails_a_fault_that_only_a_threshold_shows(project):
    def as_format_1(entry):
        records = {kind: entry.records[kind] for kind in ("sample", "exhaustive")}
        return dataclasses.replace(entry, records=records, settings=None, typical=None)

    project.write("x", "range = '1.998:2.002'")
    project.update("--exhaustive")
    update_baseline(project.baseline, lambda old: {key: as_format_1(old[key]) for key in old})
    project.write("x == 0x1.ffc246p0f ? 0.f : x", "range = '1.998:2.002'")
    done = project.check()
    assert not done.document["results"][0]["exhaustive"]
    assert "gives 0," in done.text("failure")
    assert "may be older" not in done.output


def test_a_recorded_fault_at_a_threshold_survives_a_harmless_edit(earlier):
    earlier.update("gap")
    edit("? x+x :", "? 4*x - 2*x :")
    assert earlier.check("gap").code == 0


def test_more_failures_at_related_arguments_fail_where_some_were_known(project):
    project.write("x == y ? 0. : x", EQUAL, ref="x + 0*y")
    project.update()
    project.write("x == y || x == 2*y ? 0. : x", EQUAL, ref="x + 0*y")
    done = project.check()
    assert done.code == 1
    assert "failing inputs" in done.text("failure")


def test_growth_within_budget_that_only_equal_arguments_show_fails(project):
    project.write("x + 0*y", 'range = "300:1000"', ref="x + 0*y")
    project.update()
    project.write(
        "x == y && x < 999 ? off(x, 301, 999, 2) : x", 'range = "300:1000"', ref="x + 0*y"
    )
    assert project.check().code == 1
