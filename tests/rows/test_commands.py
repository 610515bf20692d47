"""Row kernels in each command and each report."""

import json
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.rows.shared import KERNELS, SOFTMAX, command, document, softmax, softmax_of_unshifted

FEW = ("--samples", 120, "--search", 0)
UNSHIFTED = ("--python", "tests.rows.shared:softmax_of_unshifted", "--ref", SOFTMAX)


def flat(text):
    return " ".join(text.split())


def test_every_report_says_what_happens_in_which_row():
    files = ("--junit", "r.xml", "--markdown", "r.md", "--html", "r.html", "--json", "r.json")
    done = command("run", *UNSHIFTED, "--cols", 33, *FEW, *files)
    (result,) = json.loads(Path("r.json").read_text())["results"]
    assert result["cols"] == [33] and result["max_noise"] is not None
    regime = next(own for own in result["regimes"] if own["name"] == "constant")
    row = regime["examples"]["failing"]["row"]
    # e^x overflows float32 above 88.7, and is 0 below -104.
    assert (row["family"], row["cols"]) == ("constant", 33) and 64 < row["size"] < 256
    assert regime["what_happens"].startswith("returns NaN when all entries are equal")
    ElementTree.parse("r.xml")
    for text in (done.output, *(Path(name).read_text() for name in ("r.xml", "r.html"))):
        assert row["name"] in text and "returns NaN when" in flat(text)
    assert regime["what_happens"] in Path("r.md").read_text()


def test_a_reports_command_runs_its_row_again_and_saves_it():
    (result,) = document("run", *UNSHIFTED, *FEW)["results"]
    regime = next(own for own in result["regimes"] if not own["passed"])
    words = shlex.split(regime["command"])[1:]
    (again,) = document(*words, "--save", "row.npy")["results"]
    assert again["worst"] == regime["examples"]["failing"]
    with np.errstate(all="ignore"):
        assert np.isnan(softmax_of_unshifted(np.load("row.npy"))).any()
    assert "FAIL: returns NaN" in flat(command("eval", *UNSHIFTED, "row.npy").output)


def test_eval_takes_a_row_as_numbers():
    (result,) = document("eval", "dot", "-1,2,3", "4,5,6", "--mode", "precise")["results"]
    assert float.fromhex(result["worst"]["got"]) == 24 and result["passed"]
    assert command("eval", "softmax", "-inf,nan", "--mode", "precise").exit_code == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["dot", "1,2", "3"], "y needs 2 numbers"),
        (["sum", "1,two"], "not a list of numbers"),
        (["sum", "masked-frist:8"], 'Did you mean "masked-first"'),
        (["sum", "ordinary:2000000"], "1 to 1,048,576 entries"),
        (["sum", "masked-first:4:0:9"], "less than its length"),
        (["sum", "missing.npy"], "cannot be read"),
        (["expm1", "1", "--save", "row.npy"], "one row kernel"),
    ],
)
def test_eval_refuses_what_is_no_row(words, message):
    done = command("eval", *words)
    assert done.exit_code == 2 and message in flat(done.stderr)


def test_recorded_rows_get_the_verdict_of_a_run():
    assert (
        command("inputs", "--ref", SOFTMAX, "--cols", 33, "--samples", 120, "in.npy").exit_code == 0
    )
    x = np.load("in.npy")
    with np.errstate(all="ignore"):
        np.save("good.npy", softmax(x)), np.save("bad.npy", softmax_of_unshifted(x))
    good, bad = (
        document("judge", "--ref", SOFTMAX, "in.npy", name)["results"][0]
        for name in ("good.npy", "bad.npy")
    )
    (run,) = document("run", *UNSHIFTED, "--cols", 33, *FEW)["results"]
    assert good["passed"] and not bad["passed"] and good["inputs"] == len(x)
    assert (bad["failing"], bad["digest"]) == (run["failing"], run["digest"])


def test_a_recording_of_several_arguments_in_raw_files():
    keys = ("--ref", "(x * y).sum(-1)", "--shape", "y=cols", "--cols", 5)
    command("inputs", *keys, "--samples", 60, "in.bin")
    x, y = np.fromfile("in.bin", np.float32).reshape(-1, 2, 5).transpose(1, 0, 2)
    with np.errstate(all="ignore"):
        (x * y).sum(-1).tofile("out.bin")
    assert document("judge", *keys, "in.bin", "out.bin")["results"][0]["passed"]
    Path("out.bin").write_bytes(Path("out.bin").read_bytes()[:-4])
    assert "Is it truncated" in flat(command("judge", *keys, "in.bin", "out.bin").stderr)


def test_a_recording_may_have_more_axes_but_not_other_ones():
    x = np.arange(30, dtype=np.float32).reshape(2, 3, 5)
    np.save("in.npy", x), np.save("sums.npy", x.sum(-1)), np.save("turned.npy", x.T)
    (result,) = document("judge", "--ref", "x.sum(-1)", "in.npy", "sums.npy")["results"]
    assert result["passed"] and result["inputs"] == 6
    assert command("judge", "--ref", SOFTMAX, "in.npy", "turned.npy").exit_code == 2


def test_the_users_own_rows_are_tried_too():
    np.save("hard.npy", [[0.0, 1.0], [90.0, 1.0]])
    words = ("run", *UNSHIFTED, "--range", "-1:1", *FEW)
    assert document(*words)["results"][0]["passed"]
    (result,) = document(*words, "--inputs", "hard.npy")["results"]
    assert result["examples"]["failing"]["row"]["name"] == "hard.npy:1"


def test_explain_blames_fast_math_for_a_row_kernel():
    code = """__global__ void k(const float* x, float* out, int cols) {
        float total = 0;
        for (int i = 0; i < cols; i++) total += sinf(x[blockIdx.x * cols + i]);
        out[blockIdx.x] = total; }"""
    keys = ("--code", code, "--entry", "k", "--block", 1, "--ref", "np.sin(x).sum(-1)")
    done = command("explain", *keys, "--cols", 7, "--range", "-1e-3:1e-3", *FEW)
    assert done.exit_code == 0 and "sin.approx" in done.output


def test_the_example_fails_only_where_it_says(backend):
    config = Path(__file__).parents[2] / "examples" / "rows" / "ulpcheck.toml"
    report = document("run", "--config", config, "--cols", 33, "--backend", backend, *FEW)
    verdicts = {own["kernel"]: own["passed"] for own in report["results"] if not own["warnings"]}
    assert verdicts == {"rms_norm": True, "layer_norm": True, "layer_norm_one_pass": False}


class Project:
    """A config with xent_offset.cu, whose fault is too small for any budget in noise."""

    def __init__(self):
        shutil.copy(KERNELS / "xent_offset.cu", "k.cu")

    def check(self, *words, entry="fixed", cols=1024, block=128):
        Path("ulpcheck.toml").write_text(
            f'[kernels.xent]\ninclude = "k.cu"\nentry = "{entry}"\ncols = {cols}\nblock = {block}\n'
            'mode = "precise"\nsamples = 300\nsearch = 40\n'
            'ref = "-scipy.special.log_softmax(x, axis=-1)[..., 0]"\n'
        )
        found = document("check", *words)
        failures = [f for f in found["gate"]["findings"] if f["level"] == "failure"]
        return found["results"][0]["passed"], failures


def test_the_gate_catches_growth_within_budget_and_lets_chance_pass():
    project = Project()
    project.check("--update")
    recorded = Path("ulpcheck.baseline").read_text()
    assert project.check() == (True, [])
    project.check("--update")
    assert Path("ulpcheck.baseline").read_text() == recorded

    assert project.check(block=64) == (True, [])  # The same sum in another order.
    passed, failures = project.check(entry="faulty")
    offset = next(failure for failure in failures if failure["regime"] == "offset")
    assert passed and "ULP error grew" in offset["text"] and "the mean is about" in offset["text"]
    assert command(*shlex.split(offset["command"])[1:]).exit_code == 0

    _, (failure,) = project.check(cols=512)
    assert "from cols=1024 out=rows to cols=512 out=rows" in failure["text"]

    project.check("--update", entry="faulty")
    assert project.check() == (True, [])  # A fix is no regression.


def test_a_known_failure_passes_until_it_spreads():
    def check(limit, *words):
        Path(f"ops{limit}.py").write_text(f"def f(x):\n    return x.clip(None, {limit}).max(-1)\n")
        Path("ulpcheck.toml").write_text(
            f'[kernels.top]\npython = "ops{limit}:f"\nref = "x.max(-1)"\ncols = 9\nsamples = 200\n'
        )
        return command("check", *words).exit_code

    assert (check(1000), check(1000, "--update"), check(1000), check(10)) == (1, 0, 0, 1)


@pytest.mark.parametrize("row", ["[1, 2, 4]", "[1. 2.  4.]", "1, 2, 4,", "(1,2,4)"])
def test_a_row_may_be_pasted_as_python_prints_it(row):
    assert "x = 1, 2, 4\n" in command("eval", "sum", row, "--mode", "precise").stdout


def test_a_name_may_be_pasted_from_markdown():
    assert "x = 0, 0, 0\n" in command("eval", "sum", "zero:\u20603", "--mode", "precise").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["damaged.npy"], "truncated or damaged"),
        (["1,,2"], "not a list of numbers"),
        (["ordinary"], "Write PATTERN:COLS"),
        (["1,2", "--ref", "np.sum"], "Call it, as in np.sum(x, axis=-1)"),
    ],
)
def test_eval_says_what_is_wrong_with_a_row(words, message, tmp_path):
    (tmp_path / "damaged.npy").write_bytes(b"\x93NUMPY\x01\x00\x10\x00{'descr': (((   \n")
    run = command("eval", "sum", *words)
    assert run.exit_code == 2 and message in run.stderr


def test_eval_fits_a_row_of_doubles_in_its_table(tmp_path):
    (tmp_path / "sums.py").write_text("def running(x):\n    return x.cumsum(-1)\n")
    keys = ["--python", "sums:running", "--ref", "x.cumsum(-1)", "--dtype", "f64"]
    text = command("eval", *keys, "ordinary:2000:-20").stdout
    assert "verdict\nprecise  " in text
