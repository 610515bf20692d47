"""The gate at thresholds, related arguments and round numbers."""

import math
import re
import shutil
from fractions import Fraction
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("recorded_again", [False, True])
def test_a_reciprocal_in_a_floored_quotient_fails(earlier, recorded_again):
    if recorded_again:
        earlier.update("quotient")
    edit('"floor(x/y)"', '"floor(x*(1.0/y))"')
    done = earlier.check("quotient")
    assert done.code == 1
    shown = re.search(r"x = (\S+), y = (\S+) gives (\S+),", done.text("failure"))
    x, y, got = map(float, shown.groups())
    assert got == math.floor(x * (1 / y)) != Fraction(x) // Fraction(y) == math.floor(x / y)
    assert ("may be older than this change" in done.output) != recorded_again


def test_an_earlier_baseline_passes_an_edit_that_closes_the_gap(earlier):
    edit("x > 0.35f ? x+x : 0.0f", "x+x")
    assert earlier.check("gap").code == 0


def test_an_earlier_baseline_fails_an_edit_that_only_a_threshold_shows(earlier):
    edit("x < 0.35f ? 2*x : x > 0.35f ? x+x : 0.0f", "x == 0.41f ? 0.f : 2*x")
    done = earlier.check("gap")
    assert done.code == 1
    assert "x = 0.41 gives 0," in done.text("failure")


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
