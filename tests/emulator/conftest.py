import numpy as np
import pytest

from ulpcheck.backends.device import Launch
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.backends.emulator.host import Host
from ulpcheck.backends.emulator.native import this_host
from ulpcheck.toolchain.nvrtc import Module, compile_source

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"


@pytest.fixture(scope="session")
def emulator():
    return Emulator()


@pytest.fixture(scope="session", params=["native", "avx2"])
def any_emulator(request):
    """The code for AVX-512 differs from that for every other processor, so both are run."""
    if request.param == "native":
        return Emulator()
    if not this_host().avx512:
        pytest.skip("The native code is already the portable code.")
    return Emulator(host=Host(this_host().triple, "haswell", ""))


@pytest.fixture(scope="session")
def cuda():
    """Compiles CUDA in which KERNEL begins the entry `k`, and `I` is the thread's number."""

    def make(source, *flags):
        macros = '#define KERNEL extern "C" __global__ void k\n'
        macros += "#define I int(blockIdx.x * blockDim.x + threadIdx.x)\n"
        return compile_source(macros + source, flags, "sm_90", cubin=False)

    return make


@pytest.fixture(scope="session")
def ptx():
    """A module whose entry `k` runs `body`, with its array in `p` and its thread in `i`."""

    def make(body, before=""):
        return Module(
            f"{HEADER}{before}.entry k(.param .u64 a) {{\n"
            ".reg .b64 p, d<8>; .reg .b32 i, r<8>; .reg .b16 h<4>; .reg .pred q<4>;\n"
            "ld.param.u64 p, [a]; mov.u32 r0, %ctaid.x; mov.u32 r1, %ntid.x; mov.u32 i, %tid.x; "
            f"mad.lo.u32 i, r0, r1, i;\n{body}\n}}"
        )

    return make


@pytest.fixture(scope="session")
def launch():
    """Runs `k` on copies of the arguments, and returns the first."""

    def run(device, module, *args, grid=2, block=32):
        args = tuple(device.upload(x) if isinstance(x, np.ndarray) else x for x in args)
        device.run([Launch(device.load(module, "k"), grid, block, args)])
        return device.download(args[0])

    return run
