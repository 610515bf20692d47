"""The keys that launch a row kernel, and what a wrong launch is told."""

import numpy as np
import pytest

import ulpcheck
from tests.kernels import declare
from tests.rows.shared import FEW, KERNELS, command, result_of
from ulpcheck.errors import UsageError
from ulpcheck.frontends.protocol import compile_kernel
from ulpcheck.model.sizes import row_sizes, size_of

X = np.arange(3 * 37, dtype=np.float32).reshape(3, 37) ** 2


def kernel(entry, **keys):
    usual = {"ref": "x", "cols": 37, "mode": "precise", "block": 32}
    return ulpcheck.Kernel(include=KERNELS / "launches.cu", entry=entry, **(usual | keys))


@pytest.mark.parametrize(
    ("text", "value"),
    [("(rows + 3) / 4", 2), ("cdiv(cols, 32) * 32", 64), ("next_power_of_2(cols)", 64), ("n", 185)],
)
def test_an_integer_expression(text, value):
    assert size_of(text, row_sizes(5, 37)) == value


def test_a_grid_and_a_block_of_two_dimensions(backend):
    keys = {"grid": "cdiv(cols, 16), cdiv(rows, 2)", "block": [16, 2]}
    tiled = kernel("tiled", args="x,out,rows,cols,cols", **keys)
    assert (ulpcheck.evaluate(tiled, X, backend=backend) == X - X[:, :1]).all()


def test_dynamic_shared_memory_and_scratch(backend):
    flipped = kernel("reversed", args="x,out,scratch,cols", shared="4 * cols")
    assert (ulpcheck.evaluate(flipped, X, backend=backend) == X[:, ::-1]).all()


def test_two_arguments_side_by_side(backend):
    gated = kernel("gated", args="cat(x, y), out, cols", ref="x - y")
    assert (ulpcheck.evaluate(gated, X, X[::-1], backend=backend) == X - X[::-1]).all()
    assert result_of(gated, backend=backend, **FEW).passed


def test_a_struct_with_pointers_and_a_value_for_each_row(backend):
    args = "{x, 0.5, {i32(cols), i64(cols)}, out}, y"
    scaled = kernel("by_struct", args=args, shape="y=rows", ref="0.5 * y * x")
    got = ulpcheck.evaluate(scaled, X, [2, 4, 8], backend=backend)
    assert (got == X * [[1], [2], [4]]).all()
    assert result_of(scaled, backend=backend, **FEW).passed


def test_evaluate_keeps_the_leading_axes_and_takes_one_row():
    x = X[:2].reshape(2, 1, 37)
    assert (ulpcheck.evaluate("sum", x) == x.sum(-1)).all()
    assert ulpcheck.evaluate("sum", [1, 2, 3]) == 6


def test_a_sum_by_float_atomics_is_never_a_clean_pass():
    summed = kernel("atomic_sum", args="x,out=0,cols", ref="x.sum(-1)")
    result = result_of(summed, backend="emulator", **FEW)
    assert result.passed and result.unsteady
    words = ("--include", KERNELS / "launches.cu", "--entry", "atomic_sum", "--ref", "x.sum(-1)")
    done = command(
        "run", *words, "--args", "x,out=0,cols", "--cols", 37, "--samples", 50, "--mode", "precise"
    )
    assert "pass, UNSTEADY" in done.output


def test_a_race_fails_although_every_result_is_right():
    result = result_of(kernel("racing", ref="x[..., 0]", block=64), backend="emulator", **FEW)
    assert not result.passed and result.unsteady
    assert "race for shared memory" in result.warnings[0]


@pytest.mark.parametrize(
    ("rounding", "message"),
    [(0, "never wrote .* for rows of 37; the first is result 36"), (3, "outside the array out")],
)
def test_a_length_that_the_kernel_cannot_take_is_refused(rounding, message, backend):
    fours = kernel("in_fours", args=["x", "out", "cols", rounding])
    assert result_of(fours, cols=36, backend=backend, **FEW).passed
    with pytest.raises(UsageError, match=message):
        result_of(fours, backend=backend, **FEW)


def test_results_left_unwritten_for_some_rows_fail():
    result = result_of(kernel("skips_zeros"), **FEW)
    assert not result.passed and "unwritten" in result.broken_rules[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cols": 2**20 + 1}, "from 1 to 1,048,576"),
        ({"grid": "rows ** 2"}, "not an integer expression"),
        ({"grid": "1,1,1,1"}, "one to three sizes"),
        ({"shape": "y=cols"}, "y, which is not an argument"),
        ({"shape": "x=cols"}, "x holds the rows"),
        ({"shape": "out=rows"}, "the reference's result has the shape rows,cols"),
        ({"per_block": 4}, "Give its `grid`"),
        ({"cols": None, "args": "x,out,cols"}, "only a row kernel has cols"),
        ({"args": "x,out,{1, 2, 3}"}, "those fields take 12 bytes"),
        ({"args": "x,out=x,cols", "ref": "x.sum(-1)"}, "the same shape"),
        ({"regimes": {"big": {"where": "exact > 1"}}}, "cannot name `exact`"),
    ],
)
def test_a_wrong_key_is_refused_with_its_fix(keys, message):
    with pytest.raises(UsageError, match=message):
        result_of(kernel("skips_zeros", **keys), **FEW)


def test_an_expression_cannot_be_a_row_kernel():
    with pytest.raises(UsageError, match="Give it as `entry`, `ptx` or `python`"):
        ulpcheck.audit(ulpcheck.Kernel(expr="x", ref="x - x.mean(-1, keepdims=True)"))


def test_ptx_is_launched_on_rows():
    compiled = result_of(kernel("gated", args="cat(x,y),out,cols", ref="x - y"), **FEW)
    own = declare(include=KERNELS / "launches.cu", entry="gated", ref="x - y", cols=37)
    with open("gated.ptx", "w") as file:
        file.write(compile_kernel(own, own.builds[0], "sm_90").ptx)
    keys = {"args": "cat(x,y),out,cols", "ref": "x - y", "cols": 37, "block": 32}
    assert result_of(ulpcheck.Kernel(ptx="gated.ptx", **keys), **FEW).digest == compiled.digest
