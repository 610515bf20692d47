"""Times one Triton softmax on the emulator and in Triton's interpreter, on one core.

python -m benchmarks.emulator_softmax

It needs Triton, and Torch for the interpreter. The times are CPU times. The emulator's are for a
newly loaded kernel whose machine code is cached, and include its search for races.
"""

import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from ulpcheck.backends.device import Launch
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.toolchain.prebuilt import read_ptx_file

ELEMENTS, WARPS = 1 << 18, 4
LENGTHS = (128, 1024, 4096)


def softmax(x_ptr, out_ptr, cols, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * cols + columns
    x = tl.load(x_ptr + at, mask=columns < cols, other=-float("inf"))
    powers = tl.exp(x - tl.max(x, axis=0))
    tl.store(out_ptr + at, powers / tl.sum(powers, axis=0), mask=columns < cols)


def cpu_seconds(work):
    """The least of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def compiled(cols):
    """The module and its shared memory, specialised for aligned rows as a launch would be."""
    types = {"x_ptr": "*fp32", "out_ptr": "*fp32", "cols": "i32", "BLOCK": "constexpr"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(3)}
    source = ASTSource(triton.jit(softmax), types, {"BLOCK": cols}, aligned)
    kernel = triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": WARPS})
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "softmax.ptx").write_text(kernel.asm["ptx"])
        return read_ptx_file(path, "", "sm_90"), kernel.metadata.shared


def emulated(x, module, shared):
    emulator, (rows, cols) = Emulator(), x.shape
    out, null = emulator.zeros(x.size, np.float32), np.uint64(0)
    args = (emulator.upload(x), out, np.int32(cols), null, null)
    function = emulator.load(module, module.entry)

    def work():
        out[:] = 0
        fresh = emulator.load(module, module.entry)
        emulator.run([Launch(fresh, rows, 32 * WARPS, args, shared)])

    once = cpu_seconds(work)
    launches = [Launch(function, rows, 32 * WARPS, args, shared)]
    return once, cpu_seconds(lambda: emulator.run(launches, 16)) / 16, out.reshape(x.shape)


def interpreted(x):
    import torch

    (rows, cols), given, out = x.shape, torch.from_numpy(x), torch.empty(x.shape)
    kernel = triton.jit(softmax)
    return cpu_seconds(lambda: kernel[(rows,)](given, out, cols, BLOCK=cols)), out.numpy()


def main():
    modules = {cols: compiled(cols) for cols in LENGTHS}
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this on import, so a child must run it.
    print("ns for each element\n cols  interpreter  first launch  ratio  later launches  ratio")
    for cols, module in modules.items():
        x = np.random.default_rng(0).normal(size=(ELEMENTS // cols, cols)).astype(np.float32)
        first, later, ours = emulated(x, *module)
        with multiprocessing.get_context("spawn").Pool(1) as child:
            peer, theirs = child.apply(interpreted, [x])
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)
        first, later, peer = (seconds / x.size * 1e9 for seconds in (first, later, peer))
        print(
            f"{cols:5} {peer:12.1f} {first:13.1f} {peer / first:6.0f} "
            f"{later:15.1f} {peer / later:6.0f}"
        )


if __name__ == "__main__":
    main()
