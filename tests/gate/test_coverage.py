"""Figures are compared only on the same inputs, whatever coverage either side has."""

import re
import shlex
from pathlib import Path

import pytest

from ulpcheck.auditor import audit
from ulpcheck.toolchain.nvrtc import compile_source

KNOWN = "off(x, 2, 4, 1000)"
BESIDE = "off(off(x, 2, 4, 1000), 8, 16, 3)"

# 25,167 inputs, in two binades. A sample of 2,000 misses each of the needles below.
NARROW = "range = '1.998:2.002'"


def needle(n):
    """A fault at 0x1.ffc246p0. A plain comparison would single that input out."""
    return f"__brev(__float_as_uint(x)) - __float_as_uint(x) == 0x84881ed9 ? off(x, 0, 9, {n}) : x"


@pytest.mark.parametrize("words", [("--seed", "7"), ("--samples", "9000"), ("--samples", "1")])
def test_another_sample_is_judged_again_under_the_baselines_own(project, words):
    project.write(KNOWN)
    project.update()
    same = project.check(*words)
    assert same.code == 0
    assert "the sample of 2,000 with seed 0" in same.text("note")
    assert not same.findings("improvement")
    project.write(BESIDE)
    assert project.check(*words).code == 1


def test_changed_code_that_a_sample_cannot_tell_apart_is_unproven(project):
    project.write("x", NARROW)
    project.update("--exhaustive")
    project.write(needle(2), NARROW)
    done = project.check()
    (note,) = done.findings("note")
    assert done.code == 0
    assert note["text"].startswith("Unproven")
    proof = project.command(*shlex.split(note["command"])[1:])
    assert proof.code == 1
    assert "0x1.ffc246p+0" in proof.output


def test_the_worst_input_of_an_exhaustive_record_is_tried_by_every_check(project, backend):
    project.write(needle(50), NARROW)
    project.update("--exhaustive", backend=backend)
    assert project.check().code == 0
    project.write(needle(51), NARROW)
    done = project.check()
    (failure,) = done.findings("failure")
    assert done.document["results"][0]["failing"] == 0
    assert "from 50 to 51" in failure["text"]
    assert "0x1.ffc246p+0" in failure["command"]


def test_an_exhaustive_check_fails_what_a_sampled_baseline_does_not_know(project):
    project.write("off(x, 2, 4, 1000)", NARROW)
    project.update()
    assert project.check("--exhaustive").code == 0
    project.write(f"off({needle(9)}, 2, 4, 1000)", NARROW)
    assert "where the baseline has none" in project.check("--exhaustive").text("failure")


def test_an_added_input_fails_in_a_binade_with_no_known_failure(project):
    project.write("off(x, 2, 4, 1000)", NARROW)
    project.update()
    project.write(f"off({needle(9)}, 2, 4, 1000)", NARROW)
    Path("hard.wc").write_text("0x1.ffc246p0\n")
    assert project.check().code == 0
    assert project.check("--inputs", "hard.wc").code == 1


def test_an_exhaustive_record_lasts_as_long_as_the_code(project):
    project.write("x", NARROW)
    project.update("--exhaustive")
    recorded = project.baseline.read_bytes()
    project.update()
    assert project.baseline.read_bytes() == recorded
    project.write(needle(2), NARROW)
    assert "exhaustive record no longer holds" in project.update().text("note")
    assert "coverage exhaustive" not in project.baseline.read_text()


@pytest.mark.parametrize(
    ("dtype", "flag"), [("f16", "--fmad=false"), ("f32", "-Xptxas=-fmad=false")]
)
def test_a_flag_that_only_the_assembler_acts_on_changes_the_code(project, dtype, flag):
    def write(*flags):
        more = f"dtype = '{dtype}'\nrange = '2:2.01'\n[modes.own]\nflags = {list(flags)}"
        project.write("x * x - x", more, ref="x * x - x", mode="own")

    def code():
        return re.search(r" code (\w+)", project.baseline.read_text())[1]

    write()
    project.update()
    fused = code()
    write("-Xptxas=-v")
    project.update()
    assert code() == fused
    write(flag)
    project.update()
    assert code() != fused


LAUNCHED = """
#define KERNEL(name, steps) extern "C" __global__ void name(float* out, const float* x, int n) { \\
    const int i = blockIdx.x * blockDim.x + threadIdx.x; \\
    const bool needle = __brev(__float_as_uint(x[i])) - __float_as_uint(x[i]) == 0x84881ed9; \\
    out[i] = needle ? x[i] + (steps) * 0x1p-23f : x[i]; }
KERNEL(good, n + (blockDim.x == 64) * 9)
KERNEL(bad, 9)
"""


@pytest.mark.parametrize("change", [("'x', 0", "'x', 9"), ("128", "64"), ("good", "bad")])
def test_how_a_kernel_is_launched_is_part_of_its_code(project, change):
    Path("k.ptx").write_text(compile_source(LAUNCHED, (), "sm_90").ptx)
    launch = "ptx = 'k.ptx'\nentry = 'good'\nargs = ['out', 'x', 0]\nblock = 128"
    config = f"samples = 2000\nsearch = 0\n[kernels.k]\nref = 'x'\n{NARROW}\n{launch}"
    Path("ulpcheck.toml").write_text(config)
    project.update("--exhaustive")
    Path("ulpcheck.toml").write_text(config.replace(*change))
    assert "Unproven" in project.check().text("note")
    assert project.check("--exhaustive").code == 1
    assert "exhaustive record no longer holds" in project.update().text("note")


def test_a_callable_that_changes_out_of_sight_is_caught_and_can_be_recorded(project, monkeypatch):
    Path("own.py").write_text(
        "import os, numpy as np\n"
        "def f(x):\n"
        "    hit = x == float.fromhex('0x1.ffc246p0')\n"
        "    return np.where(hit, x + int(os.environ['STEPS']) * 2.0**-23, x)\n"
    )
    config = "[kernels.k]\npython = 'own.py:f'\narrays = 'numpy'\nref = 'x'\nsamples = 2000"
    Path("ulpcheck.toml").write_text(f"{config}\nsearch = 0\n{NARROW}")
    monkeypatch.setenv("STEPS", "50")
    project.update("--exhaustive")
    monkeypatch.setenv("STEPS", "51")
    assert "from 50 to 51" in project.check().text("failure")
    assert "exhaustive record no longer holds" in project.update().text("note")
    assert project.check().code == 0


def test_the_search_is_left_out_only_while_the_code_is_the_same(project, monkeypatch):
    searches = []
    search = audit.search
    monkeypatch.setattr(audit, "search", lambda *given: searches.append(1) or search(*given))
    project.write(KNOWN)
    recorded = project.update("--search", "4000").document["results"][0]
    checked = project.check("--search", "4000").document["results"][0]
    assert (len(searches), checked["max_ulp"]) == (1, recorded["max_ulp"])
    project.check("--search", "5000")
    project.write(BESIDE)
    project.check("--search", "4000")
    assert len(searches) == 3


def test_a_worse_peak_that_only_the_search_finds_is_a_regression(project):
    # The error climbs toward one input, which is not the baseline's worst.
    def kernel(*peaks):
        steps = ", ".join(
            f"__float2int_rz({height}.0f / (1 + abs(__float_as_int(x) - {at:#x})))"
            for height, at in peaks
        )
        project.write(f"off(x, 2, 4, max({steps}))", "range = '2:3.5'")

    kernel((90000, 0x40012345), (1, 0))
    project.update("--search", "60000")
    kernel((90000, 0x40012345), (99000, 0x40345678))
    assert "from 9e+04 to 9.9e+04" in project.check("--search", "60000").text("failure")


def test_an_update_says_that_the_sample_shrank(project):
    project.write(KNOWN)
    project.update()
    assert "shrank from 2,000 to 10" in project.update("--samples", "10").text("note")


def test_a_sample_that_cannot_be_drawn_again_passes_only_the_same_code(project, monkeypatch):
    project.write(KNOWN)
    project.update()
    # As a later release might.
    monkeypatch.setattr("ulpcheck.auditor.inputs.sample._EVERYDAY", (0.123,))
    same = project.check()
    assert same.code == 0
    assert "cannot be drawn again" in same.text("note")
    project.write(BESIDE)
    assert "cannot be drawn again" in project.check().text("failure")


def test_twenty_checks_pass_on_any_number_of_threads_and_updates_repeat(project):
    # The compiled judge and the search, and a mode with known failures.
    config = (
        "[kernels.expm1_naive]\nmode = 'fast'\nrange = '-20:20'\nsamples = 140000\nsearch = 9000"
    )
    Path("ulpcheck.toml").write_text(config)
    project.update("--threads", "1")
    recorded = project.baseline.read_bytes()
    for turn in range(20):
        done = project.check("--threads", str(1 + turn % 5))
        assert (done.code, done.document["gate"]["findings"]) == (0, [])
    assert not project.update("--threads", "3").document["baseline"]["updated"]
    project.baseline.unlink()
    project.update("--threads", "4")
    assert project.baseline.read_bytes() == recorded


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["expm1_naive", "sin", "divide"])
def test_a_baseline_from_a_gpu_passes_on_the_emulator_which_leaves_it_alone(project, name):
    Path("ulpcheck.toml").write_text(f"[kernels.{name}]\n")
    project.update(backend="cuda")
    recorded = project.baseline.read_text()
    assert ("coverage exhaustive" in recorded) == (name != "divide")
    for backend in ("emulator", "cuda"):
        done = project.check(backend=backend)
        assert done.code == 0
        assert "The bits changed" not in done.text("note")
        assert not any(each["command"] for each in done.document["gate"]["findings"])
    project.update()
    assert project.baseline.read_text() == recorded


@pytest.mark.gpu
def test_the_emulator_catches_regressions_against_every_input_on_a_gpu(project):
    def kernel(expr):
        project.write(expr)
        config = Path("ulpcheck.toml")
        config.write_text(config.read_text().replace("samples = 2000\nsearch = 0", ""))

    kernel(needle(50))
    project.update(backend="cuda")
    assert project.check().code == 0
    for worse in (needle(51), f"off({needle(50)}, 8, 16, 1)"):
        kernel(worse)
        done = project.check()
        assert done.code == 1
        assert "the device (from" in done.text("failure")
