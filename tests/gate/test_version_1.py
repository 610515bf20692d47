"""A config and a baseline from before typical errors and settings were stored still gate."""

import shutil
from pathlib import Path

import pytest

from ulpcheck.gate.baseline.store import read_baseline
from ulpcheck.gate.baseline.text import baseline_text

# Written by commit 6d91368, and never recorded again: users' baselines are not either.
RECORDED = Path(__file__).with_name("version_1") / "edits"


@pytest.fixture
def old(project):
    shutil.copytree(RECORDED, ".", dirs_exist_ok=True)
    return project


def edit(before, after):
    config = Path("ulpcheck.toml")
    assert f'expr = "{before}' in config.read_text()
    config.write_text(config.read_text().replace(f'expr = "{before}', f'expr = "{after}'))


def test_unchanged_kernels_pass(old):
    done = old.check()
    assert done.code == 0
    assert [each["kernel"] for each in done.document["gate"]["findings"]] == ["growing"]


@pytest.mark.parametrize(
    ("name", "original", "harmless", "harmful"),
    [
        ("sampled", "expm1f(x)", "expm1f(fminf(x, 9))", "expf(x) - 1"),
        ("exhaustive", "sqrtf((float)x)", "sqrt((double)(float)x)", "1.0006f * sqrtf((float)x)"),
        ("pair", "x / y", "(2 * x) / (2 * y)", "x * (1 / y)"),
    ],
)
def test_a_harmless_edit_passes_and_a_harmful_one_fails(old, name, original, harmless, harmful):
    edit(original, harmless)
    assert old.check(name).code == 0
    edit(harmless, harmful)
    done = old.check(name)
    assert done.code == 1
    assert "largest ULP error grew" in done.text("failure")


def test_allow_growth_keeps_its_meaning_and_a_note_says_that_the_key_may_be_new(old):
    edit("x * 2", "x * 2.0000002f")
    done = old.check("growing")
    assert done.code == 0
    assert "which allow_growth permits" in done.text("note")
    assert "CANNOT SHOW whether the key came with this change" in done.output
    edit("x * 2.0000002f", "x * 2.01f")
    assert old.check("growing").code == 1


def test_an_update_records_that_there_is_no_allow_growth(old):
    config = Path("ulpcheck.toml")
    config.write_text(config.read_text().replace("allow_growth = true", "allow_growth = false"))
    old.update("growing")
    config.write_text(config.read_text().replace("allow_growth = false", "allow_growth = true"))
    edit("x * 2", "x * 2.0000002f")
    assert "allow_growth was switched on" in old.check("growing").text("failure")


def test_a_file_says_format_2_once_it_holds_lines_that_format_1_lacks(old):
    text = old.baseline.read_text()
    assert text.startswith("ulpcheck baseline 1\n")
    assert baseline_text(read_baseline(old.baseline)) == text
    old.update("growing")
    updated = old.baseline.read_text()
    assert updated.startswith("ulpcheck baseline 2\n")
    entries = text.split("\n\n")[1:]
    assert [entry.split()[1] for entry in entries if entry not in updated] == ["growing"]


def test_a_worse_typical_error_fails_where_the_digest_proves_the_old_one(old):
    edit("(float)x==1.f ? (float)x+0.003f : (float)x", "(float)x+0.003f")
    assert "typical ULP error grew from 0.00137 to 3" in old.check("one_off").text("failure")


def test_elsewhere_the_note_says_that_typical_errors_were_not_compared(old):
    edit("(float)x<1.1f", "(float)x<2.f")
    done = old.check("many_off")
    assert done.code == 0
    assert "no typical errors to compare in: moderate" in done.text("note")
    assert "accuracy" not in done.text("note")


def test_an_input_that_is_not_judged_is_shown_when_its_regime_changes(old):
    edit("(float)x == -INFINITY ? 0.f : ", "")
    assert "x = -inf now gives nan" in old.check("silu").text("note")


def test_an_update_keeps_all_that_was_recorded_and_adds_the_rest_once(old):
    before = read_baseline(old.baseline)
    old.update()
    after = read_baseline(old.baseline)
    assert after.keys() == before.keys()
    for key, entry in before.items():
        kept = {kind: after[key].records[kind] for kind in entry.records}
        assert (kept, after[key].criteria) == (entry.records, entry.criteria)
        for index, witnesses in entry.worst.items():
            assert {w.witness for w in witnesses} <= {w.witness for w in after[key].worst[index]}
    assert not old.update().document["baseline"]["updated"]
    edit("(float)x<1.1f", "(float)x<2.f")
    assert "typical ULP error grew" in old.check("many_off").text("failure")
    edit("(float)x == -INFINITY ? 0.f : ", "")
    assert "x = -inf changed from 0 to nan" in old.check("silu").text("note")


def test_a_baseline_from_before_references_were_made_stable_sees_no_change(project):
    shutil.copytree(RECORDED.with_name("textbook"), ".", dirs_exist_ok=True)
    done = project.check()
    assert done.code == 0
    assert "changed in" not in done.output
    assert "Unproven" not in done.output
