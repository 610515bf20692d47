from pathlib import Path

import numpy as np
import pytest

from tests.kernels import QUICK_OPTIONS
from tests.toolchain.driving import compiled, document, invoke, results, runner
from ulpcheck.backends.runner import run_steps
from ulpcheck.errors import UsageError

FILE = str(Path(__file__).with_name("kernels.cu"))
OWN = {"include": FILE, "compiler": "nvrtc"}
X = np.arange(-1000, 2000)


@pytest.mark.parametrize(
    "keys",
    [
        {"entry": "plain"},
        {"entry": "plain", "args": "X, Out, N", "block": 100},
        {"entry": "ops::strided<float>"},
        {"entry": "ops::strided<float>", "per_block": 5000},
        {"entry": "ops::strided<half>", "dtype": "f16"},
        {"entry": "uncounted"},
        {"entry": "uncounted", "block": 96},
        {"entry": "vectors", "args": "x,out,n/4", "per_block": 1024},
        {"entry": "in_place"},
        {"entry": "narrow"},
    ],
    ids=str,
)
def test_a_kernel_is_launched_as_it_stands(keys, backend):
    assert np.array_equal(results(X, backend=backend, **OWN, **keys), X + 1)


def test_numbers_take_the_types_of_their_parameters(backend):
    args = "x,null,out,2,0.25,0.5f,-0x10,true,null"
    got = results(X, backend=backend, entry="scalars", args=args, **OWN)
    assert np.array_equal(got, 2 * X + 0.25 + 0.5 - 16 + 1)


def test_mixed_dtypes_are_passed_in_order(backend):
    got = results(1.5, -7, backend=backend, entry="difference", dtype="f32,x=f16,y=i32", **OWN)
    assert got == 8.5


@pytest.mark.parametrize("keys", [{"entry": "scribbles", "args": "x,out"}, {"entry": "in_place"}])
def test_a_kernel_that_writes_to_its_input_leaves_the_judges_copy_alone(keys, backend):
    own = runner(backend, **OWN, **keys)
    device, values = own.device, np.arange(1024, dtype=np.float32)
    x, out = device.upload(values.view(np.uint32)), device.zeros(1024, np.uint32)
    run_steps(device, [own.bind([x], out)], repeat=2)
    assert np.array_equal(device.download(x).view(np.float32), values)
    assert np.array_equal(device.download(out).view(np.float32), values + 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"entry": "plain", "args": "x,out"},
            r"2 values for 3 parameters \(x: const f32\*, out: f32",
        ),
        ({"entry": "plain", "args": "x,out,n,1"}, "4 values for 3"),
        ({"entry": "plain", "args": "out,x,n"}, "parameter 1 .* never writes there"),
        ({"entry": "plain", "args": "n,x,out"}, "a count needs an integer"),
        ({"entry": "plain", "args": "x,out,x"}, "not a pointer"),
        ({"entry": "plain", "args": "x,1,n"}, "takes an array or null"),
        ({"entry": "plain", "args": "x,out,0.5"}, "whole number"),
        ({"entry": "plain", "args": "x,out,1e12"}, "does not fit"),
        ({"entry": "plain", "args": "x,out,len"}, '"len" .* none of x, y'),
        ({"entry": "plain", "args": "x,null,n"}, "lacks out"),
        ({"entry": "plain", "args": "x,out,n", "ref": "x + y"}, "lacks y"),
        ({"entry": "plain", "dtype": "f64"}, "x is f64. Set `dtype`"),
        ({"entry": "scribbles", "args": "out=x,out"}, "out twice"),
        ({"entry": "scribbles"}, "List them in `args`"),
        ({"entry": "with_option"}, "List them in `args`"),
        ({"entry": "narrow", "block": 128}, "at most 64 threads in a block, not 128"),
        ({"entry": "vectors", "args": "x,out,n"}, "writes outside the array out"),
        ({"entry": "uncounted", "per_block": 128}, "writes outside the array out"),
        ({"entry": "not_a_kernel"}, "not a __global__ function"),
        ({"entry": "ops::strided"}, "template arguments"),
        ({"entry": "plane"}, '"plane" is undefined'),
    ],
    ids=str,
)
def test_a_mismatch_is_named(keys, message, backend):
    with pytest.raises(UsageError, match=message):
        runner(backend, **OWN, **keys)


@pytest.mark.parametrize(
    "words",
    [
        ("--entry", "uncounted", "--per-block", 512, *QUICK_OPTIONS),
        ("--entry", "skips", *QUICK_OPTIONS),
        ("--entry", "skips", "--range", "9.8e29:1.01e30", "--exhaustive"),
    ],
    ids=str,
)
def test_an_output_that_is_never_written_is_reported_as_that(words, backend):
    common = ("--include", FILE, "--ref", "x", "--mode", "precise", "--backend", backend)
    done = invoke("run", *common, *words)
    assert done.exit_code == 2 and "never wrote" in done.stderr


@pytest.fixture
def ptx(tmp_path):
    """Writes an entry of kernels.cu as another compiler's output."""

    def write(entry, edit=lambda text: text):
        path = tmp_path / "kernel.ptx"
        path.write_bytes(edit(compiled(entry=entry, **OWN).ptx).encode())
        return path

    return write


@pytest.mark.parametrize(
    ("entry", "name"),
    [("plain", None), ("in_place", "in_place"), ("ops::strided<float>", "ops::strided")],
)
def test_ptx_needs_no_args_where_they_are_plain(ptx, entry, name, backend):
    assert np.array_equal(results(X, ptx=ptx(entry), entry=name, backend=backend), X + 1)


def test_a_float_that_ptx_declares_as_bits_is_still_a_float(ptx):
    path = ptx("scalars", lambda text: text.replace(".param .f", ".param .b"))
    got = results(X, ptx=path, args="x,null,out,2,3,null,4,0,null")
    assert np.array_equal(got, 2 * X + 7)


def test_ptx_from_a_newer_compiler_or_another_editor_is_the_same_code(ptx, backend):
    def edit(text):
        newer = "\n".join(".version 99.0" if ".version" in s else s for s in text.split("\n"))
        return "\ufeff" + f'{newer}.file 1 "/home/me/a.py"\n\0'.replace("\n", "\r\n")

    words = ("--ref", "x + 1", *QUICK_OPTIONS, "--backend", backend)
    (result,) = document("run", "--ptx", ptx("plain", edit), *words)["results"]
    assert result["passed"] and not result["warnings"]
    assert compiled(ptx=ptx("plain", edit)).ptx == compiled(ptx=ptx("plain")).ptx


def test_a_mode_that_cannot_change_the_ptx_says_so(ptx):
    words = ("--ptx", ptx("plain"), "--ref", "x + 1", "--mode", "precise,fast", 1)
    precise, fast = document("eval", *words)["results"]
    assert not precise["warnings"] and "Flags do not change" in fast["warnings"][0]


def test_a_block_must_be_the_one_that_the_ptx_requires(ptx):
    path = ptx("narrow", lambda text: text.replace(".maxntid", ".reqntid"))
    assert runner(ptx=path).block == 64
    with pytest.raises(UsageError, match="requires a `block` of 64 threads, not 32"):
        runner(ptx=path, block=32)


@pytest.mark.parametrize(
    ("edit", "entry", "message"),
    [
        (lambda text: text, "plane", 'no entry "plane". Did you mean "plain"'),
        (lambda text: text + text[text.index(".visible") :].replace("plain", "b"), None, "several"),
        (lambda text: text[: text.index(".visible")], None, "has no .entry"),
        (lambda text: text[:-40], None, r"kernel\.ptx: "),
        (lambda text: "", None, r"kernel\.ptx: "),
        (lambda text: "\x7fELF" + text, None, "machine code"),
    ],
)
def test_a_bad_ptx_file_is_named(ptx, edit, entry, message):
    with pytest.raises(UsageError, match=message):
        compiled(ptx=ptx("plain", edit), entry=entry)
