import re
import shlex

import pytest
from rich.cells import cell_len

from tests.kernels import QUICK_OPTIONS
from tests.report.project import KERNEL, invoke
from ulpcheck.report.tables import Column
from ulpcheck.report.terminal import layout

pytestmark = pytest.mark.usefixtures("inside")

NARROW_F64 = ("--dtype", "f64", "--range", "1:2", "--mode", "precise")
LONG = "x * cosf(z) - y * sinf(z) + " + " + ".join(["w * 0.044715f * x"] * 5)


def cells(line):
    return re.split(r"  +", line.strip())


def row(text, start):
    return next(cells(line) for line in text.splitlines() if line.startswith(start))


def test_only_failing_regimes_are_listed_with_what_happens():
    text = invoke("run", "planted").stdout
    assert row(text, "planted  ")[-1].startswith("FAIL in 2 of")
    assert row(text, "bump")[1] == "16 ≤ x ≤ 32"
    assert row(text, "hole")[-1] == "returns NaN"
    assert not re.search("^(small|huge) ", text, re.MULTILINE)
    assert text.endswith("\nplanted fails in precise mode.\n")


def test_the_suggested_command_shows_the_failure():
    command = re.search("Try it: ulpcheck (.*)", invoke("run", "planted").stdout)[1]
    assert "FAIL: returns NaN" in invoke(*command.split()).stdout


@pytest.mark.parametrize(
    "budget", ["--max-ulp 0.5", "--max-rel 1e-08 --allow-flush", "--spec cuda"]
)
def test_the_suggested_command_keeps_the_budget(budget):
    kernel = "--expr expf(x)*1.0000003f --ref np.exp(x) --range 0.001:0.01 --mode precise"
    words = f"{kernel} {budget}".split()
    text = invoke("run", *words, *QUICK_OPTIONS, code=1).stdout
    command = re.search("Try it: ulpcheck (.*)", text)[1]
    assert budget in command and "FAIL" in invoke(*shlex.split(command), code=1).stdout


def test_a_pass_with_large_maxima_under_torchs_tolerances_is_explained():
    words = ("--expr", "expf(x)", "--ref", "np.exp(x)", "--mode", "precise", *QUICK_OPTIONS)
    assert "An abs bound that grows" in invoke("run", *words, "--spec", "torch").stdout
    assert "An abs bound that grows" not in invoke("run", *words, "--max-rel", "1").stdout


def test_the_gate_puts_the_gravest_failure_first_and_says_a_shared_note_once(tmp_path):
    config, source = tmp_path / "ulpcheck.toml", tmp_path / "k.cu"
    config.write_text(
        'samples = 4000\nsearch = 0\nmode = "precise"\n'
        'kernels.softplus = { include = "k.cu", expr = "f(x)", ref = "np.logaddexp(0, x)" }\n'
        'kernels.same = { include = "k.cu", expr = "x", ref = "x" }'
    )
    code = '#include "absent.h"\n__device__ float f(float x) {{ return x > 20 ? x : {}; }}'
    source.write_text(code.format("log1pf(expf(x))"))
    invoke("check", "--config", str(config), "--update")
    source.write_text(code.format("logf(1 + expf(x))"))
    text = invoke("check", "--config", str(config), code=1).stdout
    assert re.findall(r"^FAIL +(.*?):", text, re.MULTILINE)[0] == "moderate"
    assert re.search(r"gravest failure is this: x = -1\d\b", " ".join(text.split()))
    assert text.count("absent.h") == 1


def test_the_conclusion_names_what_fails_and_admits_to_sampling():
    text = " ".join(invoke("run", "planted", "clean", "inline").stdout.split())
    assert text.endswith(
        "2 of 3 results fail: planted and inline in precise mode. "
        "The other is within budget, as far as sampled."
    )
    assert "≥ marks a sampled maximum" in text
    assert "4 ULP (default)" in text and "No budget was given" in text
    assert "≥ 0 " not in text


@pytest.mark.parametrize(
    ("options", "extent"),
    [((), " · every float16 input"), (("--range", "1:2"), " · every input in range")],
)
def test_the_heading_says_when_every_input_was_tried(options, extent):
    half = ("--expr", "x", "--ref", "x", "--dtype", "f16", "--mode", "precise")
    text = invoke("run", *half, *options).stdout
    assert text.splitlines()[0].endswith(extent)
    assert "≥" not in text and "sampled" not in text


def test_a_sample_never_claims_every_input():
    assert "every" not in invoke("run", "clean").stdout


@pytest.mark.parametrize(
    "words",
    [
        ("run", "divide", "--mode", "fast", *QUICK_OPTIONS),
        ("run", "--expr", LONG, "--ref", "x + y + z + w", "--range", "1:2", *QUICK_OPTIONS),
        ("run", "--expr", "x*y - z*w", "--ref", "x*y - z*w", *NARROW_F64, *QUICK_OPTIONS),
        ("eval", "--expr", "-x", "--ref", "x", "--dtype", "f64", "-1.2345678901234567e-300"),
        ("list",),
    ],
)
def test_output_fits_100_columns(words):
    lines = [line for line in invoke(*words).stdout.splitlines() if not line.startswith("Try it")]
    assert len(lines) > 8
    assert max(map(cell_len, lines)) <= 100


def test_a_column_is_aligned_by_its_type_and_not_by_its_title():
    text, number = Column("max ULP"), Column("name", numeric=True)
    rows = [{number: "1", text: "a"}, {number: "1,000", text: "[red]b"}]
    assert [line.plain for line in layout.table(rows)] == [
        " name  max ULP",
        "    1  a",
        "1,000  [red]b",
    ]


def test_text_gives_way_and_a_number_stays_whole():
    number = "-1.234567890123456789e-300"
    lines = layout.table([{Column("name"): "k" * 300, Column("got", numeric=True): number}])
    assert lines[1].plain.endswith(number)
    assert "".join(line.plain for line in lines).count("k") == 300


def test_check_ends_on_the_sentence_that_the_other_formats_open_with():
    result = invoke("check", "planted", "clean", "--markdown", "-", code=1)
    sentence = "The gate FAILS for 1 of 2 results: planted in precise mode."
    assert sentence in result.stdout and sentence in " ".join(result.stderr.split())


def test_regimes_are_described_in_figures_and_on_one_line():
    text = invoke("run", "divide", "--mode", "fast", *QUICK_OPTIONS).stdout
    assert row(text, "huge divisor")[1] == "|y| > 8.51e37"  # 2^126
    assert not re.search("MIN|MAX|isfinite", text)


def test_a_maximum_from_another_input_than_the_one_shown_is_marked():
    expr = "x < 1.5f ? x * 1.5f : __int_as_float(0x7fffffff)"
    options = ("--ref", "x", "--range", "1:2", "--mode", "precise", *QUICK_OPTIONS)
    text = invoke("run", "--expr", expr, *options).stdout
    assert row(text, "moderate")[3].endswith("†") and "† At another input" in text
    assert "†" not in invoke("run", "inline").stdout


def test_the_strip_marks_each_fault_at_its_magnitude():
    lines = invoke("run", "planted").stdout.splitlines()
    start = lines.index("planted · f32 · largest error by |x|")
    bars, marks, rule, labels, legend = lines[start + 1 : start + 6]
    ticks = dict(zip(labels.split()[1:], (m.start() for m in re.finditer("┬", rule)), strict=True))
    over, wrong = ([m.start() for m in re.finditer(re.escape(c), marks)] for c in "^!")
    assert over and all(ticks["10"] < at < ticks["1e3"] and bars[at] == "█" for at in over)
    assert wrong and all(ticks["1e-10"] < at < ticks["1e-3"] for at in wrong)
    assert bars[ticks["1"]] == "▁"
    assert "^ over budget" in legend and "! wrong class" in legend


@pytest.mark.parametrize("ends", ["0:0", "inf:inf", "1:1", "0:1e-40", "-4:-1", "0:1e-37"])
def test_any_range_can_be_drawn(ends):
    result = invoke("run", "clean", "--range", ends, "--html", "-")
    assert "largest error by |x|" in result.stderr
    assert 'class="plot"' in result.stdout and not re.search(r"\bnan\b", result.stdout)


def test_an_audit_of_the_whole_config_has_no_strip():
    assert "by |x|" not in invoke("run").stdout


@pytest.mark.parametrize(
    ("env", "styled"),
    [({}, False), ({"FORCE_COLOR": "1"}, True), ({"FORCE_COLOR": "1", "NO_COLOR": "1"}, False)],
)
def test_colour_is_for_terminals_and_adds_no_information(env, styled):
    text = invoke("run", "planted", env={"TERM": "xterm", "NO_COLOR": None} | env).stdout
    assert ("\x1b[" in text) == styled
    assert re.sub(r"\x1b\[[\d;]*m", "", text) == invoke("run", "planted").stdout


@pytest.mark.parametrize("charset", ["ascii", "latin-1", "cp437"])
def test_a_terminal_without_unicode_loses_nothing(charset):
    text = invoke("run", "planted", charset=charset).stdout
    assert text.isascii() and "?" not in text
    assert "16 <= x <= 32" in text
    assert row(text, "bump")[-1].startswith(("loses", "no right"))


@pytest.mark.parametrize("words", [("run", KERNEL), ("eval", KERNEL, "1.5"), ("list", KERNEL)])
def test_names_stay_text(words):
    text = invoke(*words).stdout
    assert "<img" in text
    assert text.replace("\n", "").isprintable()
    assert words[0] == "list" or "[red]_e_" in text


def test_eval_shows_the_input_the_budget_and_every_error():
    text = invoke("eval", "planted", "16").stdout
    assert "x = 16 (0x1p+4)" in text and "regime: bump (16 ≤ x ≤ 32)" in text
    assert "budget: 1 ULP" in text
    # 24 is 8 away, and the ULP of 16 is 2^-19.
    assert row(text, "precise")[:7] == [
        "precise",
        "24",
        "0x1.8p+4",
        "4.19e6",
        "4,194,304",
        "8",
        "0.5",
    ]


def test_list_puts_your_kernels_first_and_names_the_groups():
    text = invoke("list").stdout
    assert text.index("Your kernels") < text.index("planted") < text.index("Built-in kernels")
    assert re.search(r"trig\s\(\d+\)", text)


@pytest.mark.parametrize("bound", ["", "max_ulp = 8"])
def test_a_failing_regime_gives_its_reason_whatever_its_budget(tmp_path, bound):
    config = tmp_path / "reasons.toml"
    config.write_text(
        f'[kernels.k]\nexpr = "2 * x"\nref = "x"\nregimes.small.reason = "doubled"\n'
        f"{bound and 'regimes.small.' + bound}"
    )
    assert "doubled" in invoke("run", "k", "--config", str(config), *QUICK_OPTIONS).stdout
