import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import ulpcheck
from tests.kernels import QUICK_OPTIONS
from ulpcheck.backends.runner import marker
from ulpcheck.errors import BackendError, UsageError
from ulpcheck.floats.dtypes import F16
from ulpcheck.toolchain import nvrtc

NEGATE = ("--python", "ops.py:f", "--ref", "-x", *QUICK_OPTIONS)
EXAMPLE = Path(__file__).parents[2] / "examples" / "python" / "ulpcheck.toml"
WITH_ENV = """
[kernels.own]
python = "ops.py:f"
ref = "-x"
mode = "apart"
[modes.apart]
env = { SWITCH = "on" }
"""


def write_ops(body, top=""):
    head = "import os, sys, time\nimport numpy as np\n"
    Path("ops.py").write_text(f"{head}{top}\ndef f(x):\n{textwrap.indent(body, '    ')}\n")
    Path("apart.toml").write_text(WITH_ENV)


@pytest.fixture(params=["in this process", "in its own"])
def audit_words(request):
    apart = ("--config", "apart.toml", *QUICK_OPTIONS)
    return ("run", *(NEGATE if request.param == "in this process" else apart))


def test_a_correctly_rounded_function_passes_and_the_report_says_what_ran_it(command):
    report = command.report("run", "--python", "numpy:sqrt", "--ref", "np.sqrt(x)", *QUICK_OPTIONS)
    assert 0.49 < report["results"][0]["max_ulp"] <= 0.5
    assert report["environment"] == {
        "backend": "python",
        "device": f"NumPy {np.__version__} arrays on the CPU",
        "arch": "",
        "compiler": "",
        "note": "",
    }


def test_the_compiled_judge_finds_the_one_wrong_result_among_millions(command):
    write_ops("return np.where(x == np.float32(1.25), 0, -x)")
    result = command.result("run", *NEGATE[:4], "--range", "1:1.25", "--exhaustive")
    assert (result["inputs"], result["failing"], result["exhaustive"]) == (2**21 + 1, 1, True)
    assert result["worst"]["args"] == ["0x1.4p+0"]


def test_without_nvrtc_numpy_judges(command, monkeypatch):
    def missing():
        raise BackendError("NVRTC cannot be loaded.")

    for name in ("_library", "_release"):
        monkeypatch.setattr(nvrtc, name, missing)
    words = ("--ref", "-x", "--range", "1:1.02", "--exhaustive")
    result = command.result("run", "--python", "numpy:negative", *words)
    assert (result["inputs"], result["max_ulp"]) == (int(0.02 * 2**23) + 1, 0)
    command("inputs", *words, "-o", "x.npy")
    np.save("y.npy", -np.load("x.npy"))
    assert command.result("judge", "x.npy", "y.npy", *words[:4])["digest"] == result["digest"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return 1 / 0", "raised ZeroDivisionError at ops.py:5: division by zero"),
        ("sys.exit(0)", "raised SystemExit"),
        ("x *= -1", "returned None"),
        ("return 1, x", "returned a tuple"),
        ("return x[:-1]", "returned the shape (1023,)"),
        ("return x.sum()", "returned the shape ()"),
        ("return -x.astype(float)", "returned float64, not float32"),
        ("return -x.astype(float)", "--dtype f64,x=f32"),
        ("return x.view('i4')", "returned int32, not float32"),
        ("return -x if x.min() > 0 else -x.astype('f2')", "returned float16"),
        ("assert x.min() > 0, 'negative'\nreturn -x", "AssertionError at ops.py:5: negative"),
    ],
)
def test_a_callable_that_misbehaves_is_refused_with_the_cause(command, body, cause):
    write_ops(body)
    assert cause in command.refusal("run", *NEGATE)


def test_an_error_in_its_own_process_is_reported_alike(command):
    write_ops("assert x.min() > 0, 'negative'\nreturn -x")
    assert "AssertionError at ops.py:5: negative" in command.refusal(
        "run", "--config", "apart.toml"
    )


def test_a_crash_of_its_process_is_a_backend_failure(command):
    write_ops("os._exit(7)")
    assert "exit code 7" in command.refusal("run", "--config", "apart.toml", code=3)


@pytest.mark.parametrize(
    "comment", ["# note: product", "# z is not used", "# see ops.py: product", "#a:b"]
)
def test_a_comment_in_the_reference_neither_hides_an_argument_nor_adds_one(command, comment):
    words = ("--python", "numpy:multiply", "--ref", f"x * y  {comment}", *QUICK_OPTIONS)
    result = command.result("run", *words, "--max-ulp", 0.5)
    assert result["passed"] and len(result["worst"]["args"]) == 2


def test_a_callable_may_work_in_place(command, audit_words):
    write_ops("x *= -1\nreturn x")
    result = command.result(*audit_words)
    assert (result["passed"], result["max_ulp"]) == (True, 0)


@pytest.mark.skipif(sys.platform == "win32", reason="Uses POSIX's C library.")
def test_what_it_prints_stays_out_of_the_json(command, audit_words):
    printing = "print('a'); os.write(1, b'b'); ctypes.CDLL(None).printf(b'c')"
    write_ops(f"{printing}\nreturn -x", top=f"import ctypes; {printing}")
    words = [sys.executable, "-m", "ulpcheck", *map(str, audit_words), "--json", "-"]
    ran = subprocess.run(words, capture_output=True, text=True, check=True)
    assert json.loads(ran.stdout)["results"][0]["passed"]
    assert "a\n" in ran.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc.")
def test_ctrl_c_leaves_no_process_behind(command):
    write_ops("open('pid', 'w').write(f'{os.getpid()}.')\ntime.sleep(100)")
    pid = Path("pid")

    def soon(condition):
        deadline = time.monotonic() + 60
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.02)
        return condition()

    def has_ended():
        try:
            return "State:\tZ" in Path("/proc", pid.read_text()[:-1], "status").read_text()
        except OSError:
            return True

    with subprocess.Popen([sys.executable, "-m", "ulpcheck", "run", "--config", "apart.toml"]) as p:
        try:
            assert soon(lambda: pid.exists() and pid.read_text().endswith("."))
            assert not has_ended()
        finally:
            p.send_signal(signal.SIGINT)  # To the parent alone.
    assert soon(has_ended)


def test_a_mode_with_env_has_a_process_to_itself(command):
    precise, shortcuts = command.report("run", "softplus", "--config", EXAMPLE, *QUICK_OPTIONS)[
        "results"
    ]
    assert precise["passed"] and not precise["warnings"]
    assert shortcuts["wrong_class_by_kind"]["inf_for_finite"] and not shortcuts["warnings"]
    assert "ACTIVATIONS_SHORTCUTS" not in os.environ


@pytest.mark.skipif(sys.platform == "win32", reason="Probes a process with signal 0.")
def test_a_kernel_s_process_ends_before_the_next_kernel_s_starts(command):
    top = """
        if os.path.exists("pid"):
            try:
                os.kill(int(open("pid").read()), 0)
                sys.exit("An earlier process is still there.")
            except ProcessLookupError:
                open("ended", "a").write("x")
        open("pid", "w").write(str(os.getpid()))
    """
    write_ops("return -x", top=textwrap.dedent(top))
    second = '[kernels.other]\npython = "ops.py:f"\nref = "-x"\nmode = "apart"\n'
    Path("apart.toml").write_text(WITH_ENV + second)
    words = ("run", "--config", "apart.toml", "--threads", 1, *QUICK_OPTIONS)
    results = command.report(*words)["results"]
    assert [result["passed"] for result in results] == [True, True]
    assert Path("ended").read_text() == "x"


def test_a_mode_that_cannot_reach_a_callable_is_flagged(command):
    words = ("run", "--python", "numpy:negative", "--ref", "-x", *QUICK_OPTIONS)
    precise, fast = command.report(*words, "--mode", "precise,fast")["results"]
    assert not precise["warnings"]
    assert '"fast" changed nothing' in fast["warnings"][0]


def test_each_mode_may_have_a_callable_of_its_own():
    kernel = ulpcheck.Kernel(python={"precise": np.negative, "fast": lambda x: x}, ref="-x")
    results = ulpcheck.audit(kernel, samples=2000, search=0).results
    assert [(r.mode, r.passed, r.warnings) for r in results] == [
        ("precise", True, ()),
        ("fast", False, ()),
    ]


def test_a_report_with_compiled_kernels_too_names_both(command):
    Path("ulpcheck.toml").write_text(
        '[kernels.a]\npython = "numpy:negative"\nref = "-x"\n[kernels.b]\nexpr = "-x"\n'
    )
    where = command.report("run", "--backend", "emulator", "--mode", "precise", *QUICK_OPTIONS)
    assert where["environment"]["backend"] == "emulator"
    assert "Python callables ran with NumPy" in where["environment"]["note"]


def test_the_api_takes_an_object_with_arguments_of_several_dtypes():
    kernel = ulpcheck.Kernel(python=np.ldexp, ref="x * 2.0**y", dtype={"y": "i32"})
    got = ulpcheck.evaluate(kernel, np.float32([1.5, 1]), np.int32([3, -149]))
    assert got.tolist() == [12, 2.0**-149]


def test_a_lambda_cannot_go_to_another_process(command):
    write_ops("pass")
    with pytest.raises(UsageError, match="cannot import it"):
        ulpcheck.evaluate(ulpcheck.Kernel(python=lambda x: x), 1, mode="apart", config="apart.toml")


def test_the_first_trial_keeps_to_the_range():
    def checked(x):
        assert (x < 0).all()
        return -x

    kernel = ulpcheck.Kernel(python=checked, ref="-x", range="-8:-2")
    assert ulpcheck.audit(kernel, samples=2000, search=0).passed


def test_a_narrowed_nan_is_not_taken_for_an_unwritten_output():
    kernel = ulpcheck.Kernel(python=lambda x: x.astype("f2"), dtype="f16,x=f32")

    x = np.uint16([marker(F16)]).view("f2").astype("f4")
    assert x.astype("f2").view("u2") == marker(F16)
    got = ulpcheck.evaluate(kernel, x)
    assert np.isnan(got) and got.view("u2") != marker(F16)


def test_a_kernel_with_no_code_is_sent_to_judge(command):
    assert "ulpcheck judge" in command.refusal("run", "--ref", "-x")
