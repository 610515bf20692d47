"""Branches that a null pointer decides are taken before translation, and no others."""

import pytest

from tests.toolchain.driving import compiled, results
from ulpcheck.ptx.flatten import flatten
from ulpcheck.ptx.flow import basic_blocks
from ulpcheck.ptx.null_branches import take_null_branches
from ulpcheck.ptx.reader import read

CODE = """
extern "C" __global__ void k(const int* strides, const float* bias, const float* x, float* out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    bool plain = strides == nullptr || strides[0] == 1;
    if (!plain) { out[i] = x[i / strides[1]]; return; }
    bool skips = bias == nullptr;
    #pragma nounroll
    for (float sum = x[i]; sum < 4; sum += 1) { out[i] = skips ? sum : -sum; skips = !skips; }
}"""


@pytest.mark.parametrize(("nulls", "divides"), [((), True), ((1,), True), ((0,), False)])
def test_only_the_path_behind_a_null_pointer_goes(nulls, divides):
    module = compiled(code=CODE, entry="k", ref="x")
    kernel = flatten(read(module.ptx), "k")
    take_null_branches(kernel, nulls)
    opcodes = {item.opcode for block in basic_blocks(kernel) for item in block.instructions}
    assert ("div" in opcodes) == divides


def test_a_condition_that_a_loop_changes_is_not_taken_as_known(backend):
    keys = {"code": CODE, "entry": "k", "args": "null,null,x,out", "ref": "x", "range": "0:3"}
    assert results([3, 2, 1, 0], backend=backend, **keys).tolist() == [3, -3, 3, -3]
