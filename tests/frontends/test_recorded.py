"""`ulpcheck inputs` and `ulpcheck judge`, from end to end."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from ulpcheck.auditor.recorded import audit_recorded

EXAMPLE = Path(__file__).parents[2] / "examples" / "recorded"
ROOT = ("--ref", "np.sqrt(x)")
X = np.random.default_rng(0).uniform(0.001, 900, 400).astype("f4")
Y = np.sqrt(X)


def lines(pattern, *columns):
    return "".join(pattern % row + "\n" for row in zip(*(c.tolist() for c in columns), strict=True))


@pytest.fixture
def recorded(command):
    np.save("x.npy", X)
    np.save("y.npy", Y)
    return command


def test_the_manual_gives_the_number_of_inputs_that_its_example_writes(command):
    manual = (EXAMPLE.parents[1] / "docs" / "recorded-outputs.md").read_text(encoding="utf-8")
    words = shlex.split(re.search(r"^ulpcheck (inputs .*)", manual, re.MULTILINE)[1])
    assert command(*words).exit_code == 0
    assert f"writes {len(np.fromfile('x.bin', '<f4')):,} inputs" in manual


READERS = {
    "x.npy": np.load,
    "x.bin": lambda name: np.fromfile(name, "<f4").reshape(-1, 2),
    "x.csv": lambda name: np.loadtxt(name, "f4", delimiter=","),
    "x.hex": lambda name: np.loadtxt(name, "f4", converters=float.fromhex),
    "x.bits": lambda name: np.loadtxt(name, "u4", converters=lambda w: int(w, 16)).view("f4"),
}


@pytest.mark.parametrize("name", READERS)
def test_a_recording_gives_the_figures_of_a_direct_run(command, name):
    kernel = ("--ref", "x / y", "--range", "-inf:inf")
    sample = (*kernel, "--samples", 2000, "--seed", 5)
    chosen = ("--format", name[2:]) if name in ("x.hex", "x.bits") else ()
    assert command("inputs", *sample, "-o", name, *chosen).exit_code == 0
    with np.errstate(all="ignore"):
        np.divide(*READERS[name](name).T).tofile("got.bin")
    judged = command.result("judge", *kernel, "--inputs", name, "--outputs", "got.bin")
    direct = command.result("run", *sample, "--python", "numpy:divide", "--search", 0)
    for key in ("inputs", "digest", "max_ulp", "passed", "exhaustive", "warnings"):
        assert judged[key] == direct[key]


@pytest.mark.parametrize("name", ["x.npy", "x.bin", "x.txt"])
def test_arguments_of_mixed_dtypes_read_back(command, name):
    kernel = ("--ref", "x * y", "--dtype", "f64,x=bf16,y=i32", "--range", "-1000:1000")
    command("inputs", *kernel, "--samples", 500, "-o", "x.npy")
    rows = np.load("x.npy")
    np.save("y.npy", rows["x"].view(ml_dtypes.bfloat16).astype("f8") * rows["y"])
    command("inputs", *kernel, "--samples", 500, "-o", name)
    result = command.result("judge", *kernel, name, "y.npy")
    assert (result["inputs"], result["max_ulp"]) == (len(rows), 0)


def test_only_every_input_once_is_exhaustive(command, monkeypatch):
    monkeypatch.setattr(audit_recorded, "_BATCH_BYTES", 4 * 1001)
    kernel = ("--ref", "-x", "--dtype", "f16", "--range", "1:8")
    command("inputs", *kernel, "-o", "all.npy")
    every = np.load("all.npy")
    assert sorted(every.view("u2")) == list(range(0x3C00, 0x4801))

    def is_exhaustive(x, *words):
        np.save("both.npy", np.stack([x, -x], axis=1))
        return command.result("judge", "both.npy", *(words or kernel))["exhaustive"]

    assert is_exhaustive(every)
    assert is_exhaustive(np.concatenate([every[:1500], every[:1499:-1]]))
    assert not is_exhaustive(every, *kernel[:4])
    assert not is_exhaustive(every[:-1])
    for lost in (0, 1700, -1):
        assert not is_exhaustive(np.where(every == every[lost], every[5], every))


@pytest.mark.parametrize("dtype", ["f32", "f32,x=f64"])
def test_the_compiled_judge_agrees_with_numpy_on_rows_in_any_order(command, monkeypatch, dtype):
    x = np.random.default_rng(1).permutation(np.linspace(1, 4, 140_000, dtype="f4"))
    x[::2] *= -1
    x[:3] = [np.nan, 3, 3]
    wrong = (abs(x) > 1.3) & (abs(x) < 1.6)
    y = np.where(wrong, x, np.sqrt(abs(x)))
    y[:3] = [np.uint32(0x7FA5A5A5).view("f4"), np.sqrt(x[1]), 77]  # Two results for one input.
    np.save("both.npy", np.rec.fromarrays([x.astype("f8") if "f64" in dtype else x, y]))
    words = ("judge", "--ref", "np.sqrt(abs(x))", "--dtype", dtype, "both.npy")
    compiled = command.result(*words)
    assert compiled["failing"] == wrong.sum() + 1
    assert compiled["worst"]["got"] == "0x1.34p+6"
    monkeypatch.setattr(audit_recorded, "DEVICE_FROM", 1 << 30)
    plain = command.result(*words)
    for key in ("inputs", "digest", "failing", "max_ulp", "within_budget", "worst"):
        assert compiled[key] == plain[key]


def test_exit_codes_are_those_of_run(recorded):
    Y2 = Y.copy()
    Y2.view("u4")[7] += 9
    np.save("y.npy", Y2)
    words = ("judge", *ROOT, "x.npy", "y.npy")
    assert recorded(*words).exit_code == 0
    assert recorded(*words, "--max-distance", 8).exit_code == 1
    assert recorded(*words, "--max-distance", 9).exit_code == 0
    assert recorded.report(*words)["environment"]["backend"] == "recorded"


@pytest.mark.parametrize(
    "words",
    [
        ("sqrt", "x.npy", "y.npy"),
        ("x.npy", "y.npy", "sqrt"),
        ("sqrt", "--inputs", "x.npy", "y.npy"),
        ("sqrt", "--outputs", "y.npy", "x.npy"),
        ("sqrt", "both.txt"),
        ("sqrt", "--outputs", "both.txt"),
        ("sqrt", "--inputs", "both.txt", "--outputs", "both.txt"),
        ("sqrt", "--inputs", "x.npy", "--outputs", "both.txt"),
    ],
)
def test_files_may_be_named_in_any_way(recorded, words):
    Path("both.txt").write_text(lines("%.9g %.9g", X, Y))
    result = recorded.result("judge", *words, "--dtype", "f32")
    assert (result["inputs"], result["max_distance"]) == (400, 0)


def test_format_applies_only_where_a_file_cannot_tell(command):
    Path("x.txt").write_text("4.0\n16.0\n")
    Path("y.txt").write_text("40000000\n40800000\n")
    np.float32([2, 4]).tofile("y.out")
    for name, format in (("y.txt", "bits"), ("y.out", "raw")):
        assert command.result("judge", *ROOT, "x.txt", name, "--format", format)["passed"]


def cut(name, count):
    Path(name).write_bytes(Path(name).read_bytes()[:-count])


def text(content):
    return lambda name: Path(name).write_text(content)


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("y.npy", lambda f: np.save(f, Y[:-1]), "400 inputs, and y.npy has 399 outputs"),
        ("y.npy", lambda f: cut(f, 4), "It is truncated"),
        ("y.npy", lambda f: cut(f, 1700), "header is truncated"),
        ("y.npy", lambda f: np.save(f, Y.astype("f8")), "holds float64 values"),
        ("y.npy", lambda f: np.save(f, Y.astype("i4")), "holds int32 values"),
        ("y.npy", lambda f: np.save(f, Y.astype(object)), "holds object values"),
        ("y.npy", lambda f: np.save(f, Y.reshape(20, 20)), "its shape is (20, 20)"),
        ("y.npy", lambda f: np.save(f, np.roll(Y, 1)), "one row after its input"),
        ("y.npy", Y.tofile, "no .npy header"),
        ("y.npz", lambda f: np.savez(f, Y), "zip archive"),
        ("y.bin", lambda f: (Y.tofile(f), cut(f, 1)), "1,599 bytes are not whole rows"),
        ("y.bin", Y.astype("f8").tofile, "Is the dtype"),
        ("y.bin", Y.astype(">f4").tofile, "outputs are in the wrong byte order"),
        ("y.bin", text(lines("%.9g", Y)), "it holds text"),
        ("y.out", Y.tofile, "--format raw"),
        ("y.txt", text(""), "it is empty"),
        ("y.txt", text(lines("%.9g", Y[1:])), "has 399 outputs"),
        ("y.txt", text(lines("%g", Y)), "too few digits"),
        ("y.txt", text(lines("%.7g", Y)), "too few digits"),
        (
            "y.txt",
            text(lines("%r", ((Y.astype("f8") - 15) ** 3).astype("f4").astype("f8").round(5))),
            "few",
        ),
        ("y.txt", text(lines("%f", Y)), "too few digits"),
        ("y.txt", text(lines("%e", Y)), "too few digits"),
        ("y.txt", text(lines("%.8e", Y)[:-8]), "line 400"),
        ("y.txt", text(lines("%r", np.sqrt(X.astype("f8")))), "is not a value of f32"),
        ("y.txt", text(lines("%d", Y.view("u4"))), "a bit pattern must be in hex"),
        ("y.txt", text(lines("%#x", Y.view("u4"))[:-3]), "line 400: it is shorter"),
        ("y.txt", text(lines("%#x", Y.astype("f8").view("u8"))), "not a bit pattern of f32"),
        ("y.txt", text(lines("%#x", Y.astype("f2").view("u2"))), "have 4 hex digits"),
        ("y.txt", text("0x1.000001p+0\n" * 400), "is not a value of f32"),
        ("y.txt", text("40000000\n" * 400), "could be a decimal or a bit pattern"),
        ("y.txt", text(lines("%.9g %.9g", X[::-1], Y[::-1])), "In row 1, x is"),
        ("y.txt", text(" ".join(["1.5"] * 2000)), "over 4,096 characters"),
        ("gone.txt", lambda f: None, "cannot be read"),
        ("folder.txt", lambda f: Path(f).mkdir(), "not a regular file"),
    ],
)
def test_a_mismatched_recording_is_refused_with_the_cause(recorded, name, write, cause):
    write(name)
    assert cause in recorded.refusal("judge", *ROOT, "x.npy", name)


def test_raw_files_of_another_dtype_are_recognised(command):
    X.astype(ml_dtypes.bfloat16).view("u2").tofile("x.bin")
    Y.astype(ml_dtypes.bfloat16).view("u2").tofile("y.bin")
    words = ("judge", *ROOT, "x.bin", "y.bin")
    assert "Pass --dtype bf16" in command.refusal(*words, "--dtype", "f16")


def test_a_kernel_that_is_simply_wrong_fails_and_is_not_refused(recorded):
    np.save("y.npy", Y * 2)
    assert recorded.result("judge", *ROOT, "x.npy", "y.npy")["failing"] == 400


def test_decimals_that_may_be_too_short_are_flagged(command):
    for content in ("2 1.41421\n4 2\n", lines("%.9g %.8g", X, Y)):
        Path("both.txt").write_text(content)
        (warning,) = command.result("judge", *ROOT, "both.txt")["warnings"]
        assert "may have too few digits" in warning


def test_rows_outside_the_range_are_counted_out(recorded):
    words = ("judge", *ROOT, "x.npy", "y.npy", "--range")
    result = recorded.result(*words, "0:100")
    assert result["inputs"] == (X <= 100).sum()
    assert f"{(X > 100).sum()} of 400 rows are outside" in result["warnings"][0]
    assert "none of its 400 inputs" in recorded.refusal(*words, "-2:-1")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("inputs", "-o", "x.npy"), "Name a kernel"),
        (("inputs", "trig", "-o", "x.npy"), "one kernel in one dtype"),
        (("inputs", *ROOT, "-o", "x.what"), "pass --format"),
        (("inputs", *ROOT, "-o", "x.npy", "--format", "hex"), "not a name for --format hex"),
        (("inputs", *ROOT, "-o", "no/x.npy", "--samples", 9), "cannot be written"),
        (("inputs", *ROOT, "-o", "x.npy", "--inputs", "x.npy"), "holds your own inputs"),
        (("inputs", *ROOT, "-o", "x.npy", "--inputs", "gone.txt"), "cannot be read"),
        (("judge", *ROOT), "Give --inputs"),
        (("judge", *ROOT, "x.npy", "y.npy", "--json", "x.npy"), "is the recording"),
        (("judge", *ROOT, "x.npy"), "(N, 2)"),
    ],
)
def test_bad_usage_is_refused_and_harms_no_file(recorded, words, cause):
    assert cause in recorded.refusal(*words)
    assert np.array_equal(np.load("x.npy"), X)


@pytest.mark.skipif(not shutil.which("cc"), reason="Needs a C compiler.")
def test_the_example_finds_the_overflow(command):
    config = ("--config", EXAMPLE / "ulpcheck.toml")
    command("inputs", *config, "--samples", 2000, "-o", "x.bin")
    assert np.fromfile("x.bin", "<f4")[-3:].tolist() == [-103.5, float.fromhex("0x1.62e43p+6"), 89]
    subprocess.run(["cc", EXAMPLE / "sigmoid.c", "-o", "sigmoid", "-lm"], check=True)
    subprocess.run("./sigmoid < x.bin > got.bin", shell=True, check=True)
    result = command.result("judge", *config, "--inputs", "x.bin", "--outputs", "got.bin")
    overflowing = np.fromfile("x.bin", "<f4") >= float.fromhex("0x1.62e43p+6")
    assert result["wrong_class_by_kind"]["nan_for_number"] == overflowing.sum()


@pytest.mark.parametrize("kernel", [ROOT, ("sqrt",)])
def test_no_report_suggests_running_a_recorded_kernel(recorded, kernel):
    np.save("y.npy", Y * np.float32(1.00001))
    files = {f"--{name}": f"report.{name}" for name in ("markdown", "html", "junit")}
    words = (word for pair in files.items() for word in pair)
    done = recorded("judge", *kernel, "x.npy", "y.npy", *words)
    for text in (done.output, *(Path(name).read_text() for name in files.values())):
        assert "loses" in text and "ulpcheck eval" not in text


def test_inputs_go_to_a_file_given_by_position_or_else_to_standard_output(command):
    words = ("inputs", "expm1", "--samples", 300, "--mode", "fast")
    assert command(*words, "in.npy").exit_code == 0
    printed = np.array(command(*words).stdout.split(), "f4")
    np.testing.assert_array_equal(printed, np.load("in.npy"))
    assert "one file" in command.refusal(*words, "a.npy", "-o", "b.npy")


@pytest.mark.parametrize(("stored", "name"), [("f2", "f16"), ("f8", "f64")])
def test_npy_files_give_the_dtype_unless_an_option_or_the_config_does(command, stored, name):
    np.save("x.npy", X.astype(stored))
    np.save("y.npy", np.sqrt(X.astype(stored)))
    result = command.result("judge", *ROOT, "x.npy", "y.npy")
    assert (result["dtype"], result["passed"]) == (name, True)
    assert "x.npy" in command.refusal("judge", *ROOT, "x.npy", "y.npy", "--dtype", "f32")
    Path("ulpcheck.toml").write_text("dtype = 'f32'\n[kernels.root]\nref = 'sqrt(x)'")
    assert "x.npy" in command.refusal("judge", "x.npy", "y.npy")
