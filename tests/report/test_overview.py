"""The short form of the terminal report."""

import json
import re

import pytest

from tests.kernels import QUICK_OPTIONS
from tests.report.project import invoke

FLUSH = 'expr = "fabsf(x) < 1e-38f ? 0.0f : x"'
# Many kernels have a harmless fault, and the last has one at an everyday input.
CONFIG = "\n".join(
    [
        'samples = 2000\nsearch = 0\nmode = "precise"',
        *(f'[kernels.flush{index}]\n{FLUSH}\nref = "x"' for index in range(8)),
        '[kernels.headless]\nexpr = "f(x)"\nref = "x"',
        """code = '''#include "tuning.h"\n__device__ float f(float x) { return x; }'''""",
        '[kernels.gap]\nexpr = "x > 3 && x < 4 ? 0.0f : x"\nref = "x"',
    ]
)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_default_run_is_short_and_names_every_failing_regime():
    done = invoke("run", *QUICK_OPTIONS, "--json", "-")
    assert len(done.stderr.splitlines()) <= 50 and "sampled" in done.stderr
    failing = [result for result in json.loads(done.stdout)["results"] if not result["passed"]]
    assert len(failing) > 5
    for result in failing:
        listed = re.search(rf"(?m)^{result['kernel']} · f32 · fast (.*\n( .*\n)*)", done.stderr)[1]
        names = {regime["name"] for regime in result["regimes"] if not regime["passed"]}
        assert {re.match(r"\s*(.*?) (rare|[\d<])", part)[1] for part in listed.split(",")} == names


@pytest.mark.parametrize(("command", "code"), [("run", 0), ("check", 1)])
def test_an_overview_opens_with_what_matters_and_keeps_every_warning(project, command, code):
    (project / "ulpcheck.toml").write_text(CONFIG)
    done = invoke(command, "--json", "-", code=code)
    lines = done.stderr.splitlines()
    first = lines[lines.index("What matters most") + 2]
    assert re.match(r"gap +f32 +precise +returns 0 +0 .* x = 3", first)
    (warning,) = (each for own in json.loads(done.stdout)["results"] for each in own["warnings"])
    assert f"headless: {warning}" in " ".join(done.stderr.split())
    assert "Built without 1 missing header" in done.stderr
    assert invoke(command, "--verbose", code=code).stdout.count("\nregime  ") == 9


def test_modes_that_fail_alike_share_a_table_unless_it_is_verbose():
    words = ("run", "--expr=x * 1.5f", "--ref=x", "--range=1:2", *QUICK_OPTIONS)
    text = invoke(*words).stdout
    assert text.count("\nregime  ") == 1 and text.count("precise, fast") == 2
    assert invoke(*words, "--verbose").stdout.count("\nregime  ") == 2


def test_a_mode_that_fails_far_worse_in_the_same_regime_keeps_its_table(project):
    (project / "ulpcheck.toml").write_text(
        '[kernels.k]\nexpr = { precise = "x * 1.00001f", fast = "x * 1.5f" }\nref = "x"'
    )
    assert invoke("run", "--range=1:2", *QUICK_OPTIONS).stdout.count("\nregime  ") == 2


@pytest.mark.parametrize(
    ("option", "title", "largest"),
    [("--max-abs", "abs", "1"), ("--max-rel", "rel", "0.5"), ("--max-distance", "distance", "512")],
)
def test_tables_show_the_measure_of_the_budget(option, title, largest):
    words = ("--expr=x * __half(1.5)", "--ref=x", "--dtype=f16", "--range=2:2", "--mode=precise")
    text = invoke("run", *words, option, "0", code=1).stdout
    assert text.count(f"max {title}") == 2 and "max ULP" not in text
    assert re.search(rf"(?m)^moderate .* 100% +{largest} +2 ", text)


@pytest.mark.parametrize(("ulp", "explained"), [("1", True), ("1e9", False)])
def test_a_pass_with_a_maximum_over_one_bound_is_explained(ulp, explained):
    words = ("--expr=x * 1.5f", "--ref=x", "--range=1:2", "--max-abs=2", "--max-ulp", ulp)
    text = invoke("run", *words, "--mode=precise", *QUICK_OPTIONS).stdout
    assert ("A maximum over its bound passes" in text) == explained
