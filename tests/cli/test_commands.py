import json
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.conftest import why_no_gpu
from tests.kernels import QUICK_OPTIONS
from ulpcheck.cli.main import cli


@pytest.fixture(autouse=True)
def away_from_any_config(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def ulpcheck(*words, **settings):
    return CliRunner().invoke(cli, words, catch_exceptions=False, **settings)


def test_with_no_config_run_audits_expm1_divide_and_trig(backend):
    run = ulpcheck("run", *QUICK_OPTIONS, "--backend", backend, "--json", "-")
    report = json.loads(run.stdout)
    passed = {r["kernel"] for r in report["results"] if r["mode"] == "precise" and r["passed"]}
    assert passed == {"expm1", "divide", "sin", "cos", "tan", "asin", "acos", "atan"}
    assert (run.exit_code, report["environment"]["backend"]) == (0, backend)


def test_run_exits_1_only_when_a_budget_given_as_an_option_is_broken():
    bounds = [(), ("--max-ulp", "4"), ("--max-ulp", "1e9")]
    assert [ulpcheck("run", "expm1_naive", *QUICK_OPTIONS, *b).exit_code for b in bounds] == [
        0,
        1,
        0,
    ]


def test_a_bound_of_zero_is_a_bound():
    assert ulpcheck("run", "--expr", "x / 3", *QUICK_OPTIONS, "--max-ulp", "0").exit_code == 1


@pytest.mark.parametrize(
    ("number", "bits"),
    [("-88", "-0x1.6p+6"), ("-inf", "-inf"), ("-0x1p-3", "-0x1p-3"), ("nan", "nan")],
)
def test_eval_takes_any_number(number, bits):
    results = json.loads(ulpcheck("eval", "expm1", number, "--json", "-").stdout)["results"]
    assert [(r["mode"], r["inputs"], r["worst"]["args"]) for r in results] == [
        ("precise", 1, [bits]),
        ("fast", 1, [bits]),
    ]


def test_eval_gives_the_exact_value_to_25_digits():
    assert "1.718281828459045235360287" in ulpcheck("eval", "expm1", "1").stdout


def test_the_environment_chooses_the_mode_and_an_option_overrules_it():
    def modes(*words):
        run = ulpcheck("eval", "expm1", "1", "--json", "-", *words, env={"ULPCHECK_MODE": "fast"})
        return [result["mode"] for result in json.loads(run.stdout)["results"]]

    assert (modes(), modes("--mode", "precise")) == (["fast"], ["precise"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("run", "expm2"), "Did you mean"),
        (("run", "--expr", "expf(x) +", "--ref", "x"), "expf(x) +"),
        (("run", "--expr", "x", "--ref", "__import__('os')"), "no function"),
        (("run", "expm1", "--expr", "x"), "not both"),
        (("run", "expm1", "--samples", "-1"), "whole number"),
        (("run", "expm1", "--backend", "cdua"), '"cuda"'),
        (("run", "expm1", "--config", "missing.toml"), "cannot be read"),
        (("run", "expm1", "--json", "no/such/folder.json"), "cannot be written"),
        (("run", "divide_int", "--range", "0.2:0.8"), "holds no input"),
        (("eval", "divide", "1"), "X Y"),
        (("eval", "expm1", "one"), "not a number"),
        (("eval", "divide_int", "1.5", "2"), "32-bit integer"),
    ],
)
def test_bad_usage_is_exit_2_with_its_cause(words, message):
    run = ulpcheck(*words)
    assert (run.exit_code, message in run.stderr) == (2, True), run.stderr


@pytest.mark.skipif(not why_no_gpu(), reason="This machine has a GPU.")
def test_asking_for_a_gpu_that_is_not_there_is_exit_3_and_one_line():
    run = ulpcheck("run", "--backend", "cuda")
    assert (run.exit_code, run.stderr.count("\n")) == (3, 1)
    assert "--backend emulator" in run.stderr
    assert ulpcheck("doctor", "--backend", "cuda").exit_code == 3


def test_doctor_claims_agreement_only_where_it_measured_it():
    checkup = json.loads(ulpcheck("doctor", "--json", "-").stdout)
    works = {part["name"]: part["works"] for part in checkup["parts"]}
    assert works["emulator"]
    assert (checkup["backend"], works["agreement"]) == (
        ("emulator", None) if why_no_gpu() else ("cuda", True)
    )


@pytest.mark.gpu
def test_doctor_finds_that_the_emulator_agrees_with_the_gpu():
    assert "agree, bit for bit" in " ".join(ulpcheck("doctor").stdout.split())


def test_help_imports_nothing_heavy():
    code = "import sys, ulpcheck.cli.main; print({'numpy', 'rich', 'cuda'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
def test_ctrl_c_ends_a_long_sweep_with_no_traceback(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import os, signal\n"
        "def kernel(x):\n"
        "    if len(x) > 100_000:\n"
        "        os.kill(os.getpid(), signal.SIGINT)\n"
        "    return x\n"
    )
    words = ["run", "--python", "slow:kernel", "--arrays", "numpy", "--ref", "x", "--exhaustive"]
    run = subprocess.run([sys.executable, "-m", "ulpcheck", *words], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (-signal.SIGINT, "")


def test_a_range_that_is_all_accepted_has_judged_nothing():
    words = ("sin", "--spec", "wgsl", "--mode", "precise", *QUICK_OPTIONS, "--range")
    for verb in (["run"], ["check"], ["check", "--update"]):
        done = ulpcheck(*verb, *words, "10:100")
        assert done.exit_code == 1 and "No budget was given" not in done.output
        assert "No input could be judged outside an accepted" in " ".join(done.output.split())
    assert ulpcheck("check", *words, "1:100").exit_code == 0


def test_eval_does_not_call_an_accepted_input_a_pass():
    text = ulpcheck("eval", "sin", "50", "--spec", "wgsl", "--mode", "precise").stdout
    assert next(row for row in text.splitlines() if row.startswith("precise")).endswith("accepted")
