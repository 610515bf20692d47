"""Kernels whose threads work together give what NumPy does, and on a GPU what the emulator does."""

import multiprocessing
from collections import Counter

import numpy as np
import pytest

from tests.emulator import block_steps as steps
from tests.emulator.block_cases import of_steps, random_case
from ulpcheck.backends.cuda import Gpu
from ulpcheck.backends.device import Launch
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.backends.emulator.host import Host
from ulpcheck.backends.emulator.native import this_host

CASES = {
    "shared memory": of_steps(1, (32, 4), steps.ANY_BLOCK),
    "warps": of_steps(2, (96,), (*steps.WHOLE_WARPS, *[steps.shuffle] * 6)),
    "a partial warp": of_steps(3, (5, 7, 2), steps.ANY_BLOCK[::2]),
    "cooperative groups": of_steps(0, (128,), [steps.cooperative_group] * 2),
    "CUB": of_steps(6, (16, 2, 4), [steps.cub_primitive]),
}


@pytest.mark.parametrize("name", CASES)
def test_a_block_computes_what_numpy_does_with_no_warning(any_emulator, name):
    case = CASES[name]
    got, function = case.run(any_emulator, case.compile())
    np.testing.assert_array_equal(got, case.expected())
    assert not function.warnings


def test_a_kernel_with_no_shared_memory_runs_in_any_dimensions(emulator, cuda, launch):
    module = cuda(
        "KERNEL(int* x) { x[(blockIdx.y * blockDim.y + threadIdx.y) * 12 + I] += gridDim.y; }"
    )
    start = np.arange(72, dtype=np.int32)
    assert (launch(emulator, module, start, grid=(3, 2), block=(4, 3)) == start + 2).all()
    assert (launch(emulator, module, start, grid=9, block=8) == start + 1).all()


def test_an_array_that_is_passed_twice_has_one_address(emulator, cuda):
    function = emulator.load(
        cuda("KERNEL(int* a, int* b, int* c) { *c = (a == b) + 2 * (a == c); }"), "k"
    )
    x, out = np.zeros(1, np.int32), np.zeros(1, np.int32)
    emulator.run([Launch(function, 1, 1, (x, x[:], out))])
    assert out[0] == 1


def test_local_memory_and_parted_lanes_outlast_a_barrier(emulator, cuda, launch):
    module = cuda(
        "KERNEL(int* x) { int own[8]; for (int j = 0; j < 8; j++) own[j] = x[I] * j;"
        "if (I % 3 == 0) return; __syncthreads(); x[I] = own[x[I] % 8]; }"
    )
    x = np.arange(192, dtype=np.int32)
    assert (launch(emulator, module, x, block=96) == np.where(x % 3, x * (x % 8), x)).all()


def test_one_thread_may_loop_over_a_very_long_row(emulator, cuda, launch):
    module = cuda(
        "KERNEL(float* x) { float sum = 0; for (int i = 0; i < 1 << 20; i++) "
        "sum += expf(x[i]) / (1 + x[i]) + sinf(x[i]); x[0] = sum; }",
        "--fmad=false",
    )
    assert launch(emulator, module, np.zeros(1 << 20, "f4"), grid=1, block=1)[0] == 1 << 20


def test_an_asynchronous_copy_pads_with_zeros(emulator, ptx, launch):
    body = """.shared .align 16 .b8 s[512]; mov.u32 r2, s; mad.lo.u32 r2, i, 16, r2;
        mad.wide.u32 d0, i, 16, p; min.u32 r3, i, 16;
        cp.async.cg.shared.global [r2], [d0], 16, r3; cp.async.wait_all;
        ld.shared.v2.b64 {d1, d2}, [r2]; st.global.v2.b64 [d0], {d1, d2};"""
    got = launch(emulator, ptx(body), np.full((32, 16), 9, np.uint8), grid=1)
    assert (got == 9 * (np.arange(16) < np.arange(32)[:, None])).all()


def test_float_atomics_round_as_their_format_and_space_do(backend, cuda):
    module = cuda(
        "#include <cuda_fp16.h>\nKERNEL(float* x, __half* h) { __shared__ float s; s = 0;"
        "atomicAdd(&s, x[0]); atomicAdd(x + 1, x[0]); x[2] = s; atomicAdd(h, h[1]);"
        "atomicAdd((__half2*)h + 1, *(__half2*)h); }"
    )
    device = Gpu() if backend == "cuda" else Emulator()
    x = device.upload(np.uint32([5, 0, 0]))
    h = device.upload(np.float16([2048, 3, 1, 0.25]))
    device.run([Launch(device.load(module, "k"), 1, 1, (x, h))])
    assert device.download(x).tolist() == [5, 0, 5]  # Only global memory flushes a subnormal.
    assert device.download(h).tolist() == [2052, 3, 2052, 3.25]


def test_vector_atomics_and_tests_of_a_pointers_space(emulator, cuda, launch):
    module = cuda(
        "__device__ __noinline__ int where(void* p) { return __isShared(p) + 2 * __isGlobal(p); }"
        'KERNEL(float4* x) { __shared__ int s; asm("griddepcontrol.wait;");'
        "x[1] = atomicAdd(x, make_float4(where(&s), where(x), warpSize, 4)); }"
    )
    got = launch(emulator, module, np.ones(8, np.float32), grid=1, block=1)
    assert got.tolist() == [2, 3, 33, 5, 1, 1, 1, 1]


def test_the_lane_whose_store_is_kept_is_an_h100s(emulator, cuda, launch):
    module = cuda(
        "KERNEL(int* x) { __shared__ int a; __shared__ int2 b; __shared__ int4 c; int t = I;"
        "if (t % 3) { a = t; b = make_int2(t, t); c = make_int4(t, t, t, t); } __syncthreads();"
        "x[0] = a; ((int2*)x)[1] = b; ((int4*)x)[1] = c; }"
    )
    # Recorded on an H100.
    assert launch(emulator, module, np.zeros(8, "i4"), grid=1)[[0, 3, 7]].tolist() == [1, 16, 25]


def emulate(seed):
    """A case's module and bits, and its warnings. Every third runs as if there were no AVX-512."""
    case = random_case(seed)
    module, portable = case.compile(), seed % 3 == 0 and this_host().avx512
    emulator = Emulator(host=Host(this_host().triple, "haswell", "") if portable else None)
    bits, function = case.run(emulator, module)
    return seed, module, bits, function.warnings, (*function.faults, *function.unsteady)


@pytest.mark.gpu
def test_a_gpu_differs_on_no_random_kernel_unless_the_emulator_warns():
    gpu, counts, wrong = Gpu(), Counter(), []
    with multiprocessing.get_context("spawn").Pool() as pool:
        for seed, module, ours, warnings, hazards in pool.imap_unordered(emulate, range(400)):
            case = random_case(seed)
            differs = (case.run(gpu, module)[0] != ours).any()
            kind = "sound" if case.is_sound else "unsound"
            counts[kind, "warned" if warnings else "quiet", "differs" if differs else "same"] += 1
            if (differs and not warnings) or (case.is_sound and hazards):
                wrong.append(seed)
    print(gpu.name, dict(counts))
    assert not wrong
    assert counts["sound", "quiet", "same"] >= 300
