"""A setting that comes with a change cannot excuse it."""

import re
from pathlib import Path

import pytest

NARROW = "range = '1.998:2.002'\n"
NEEDLE = "x == 0x1.ffc246p0f ? off(x, 0, 9, 9) : x"  # A sample of 2,000 misses it.


def test_allow_growth_permits_nothing_until_it_is_recorded(project):
    project.write("x", NARROW)
    project.update()
    project.write("off(x, 2, 4, 3)", NARROW + "allow_growth = true")
    done = project.check()
    assert done.code == 1
    assert re.search("ULP error grew from (0|correct rounding) to 3", done.text("failure"))
    assert "allow_growth was switched on" in done.text("failure")
    project.write("x", NARROW + "allow_growth = true")
    assert project.check().code == 1
    assert "Recorded: allow_growth was switched on" in project.update().text("note")
    project.write("off(x, 2, 4, 3)", NARROW + "allow_growth = true")
    assert project.check().code == 0
    project.write("off(x, 2, 4, 3)", NARROW)
    assert project.check().code == 1


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ("exhaustive = true", "", "no longer asks for an exhaustive check"),
        ("inputs = 'hard.wc'", "", "own inputs fell from 2 to 0"),
        ("inputs = 'hard.wc'", "inputs = 'fewer.wc'", "own inputs fell from 2 to 1"),
        ("inputs = 'hard.wc'", "inputs = 'other.wc'", "own inputs were replaced"),
    ],
)
def test_a_change_cannot_drop_the_inputs_that_would_show_it(project, before, after, said):
    Path("hard.wc").write_text("2\n0x1.ffc246p0\n")
    Path("fewer.wc").write_text("2\n")
    Path("other.wc").write_text("2\n2.001\n")
    project.write("x", NARROW + before)
    project.update()
    assert project.check().code == 0
    project.write(NEEDLE, NARROW + after)
    assert said in project.check().text("failure")


def test_own_inputs_may_be_reordered_and_added_to(project):
    project.write("x", NARROW + "inputs = 'hard.wc'")
    Path("hard.wc").write_text("2\n2.001\n")
    project.update()
    for text in ("2.001\n2\n", "2\n2.001\n1.999\n"):
        Path("hard.wc").write_text(text)
        assert project.check().code == 0


def test_a_kernel_cannot_leave_the_group_that_a_job_checks(project):
    other = "\n[kernels.other]\nexpr = 'x'\nref = 'x'\nmode = 'precise'\ngroup = 'ci'\n" + NARROW
    project.write("x", NARROW + "group = 'ci'" + other)
    project.update()
    project.write("off(x, 2, 4, 9)", NARROW + other)
    assert 'no longer in the group "ci"' in project.check("ci").text("failure")


@pytest.mark.parametrize("words", [("--search", "0"), ("--search", "0", "--seed", "5")])
def test_a_shorter_search_does_not_hide_what_the_recorded_one_finds(project, words):
    def kernel(*peaks):
        steps = ", ".join(
            f"__float2int_rz({height}.0f / (1 + abs(__float_as_int(x) - {at:#x})))"
            for height, at in peaks
        )
        project.write(f"off(x, 2, 4, max({steps}))", "range = '2:3.5'")

    kernel((90000, 0x40012345), (1, 0))
    project.update("--search", "60000")
    kernel((90000, 0x40012345), (99000, 0x40345678))
    assert "from 9e+04 to 9.9e+04" in project.check(*words).text("failure")
