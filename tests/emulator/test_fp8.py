"""Conversions to and from fp8, against ml_dtypes and against a GPU."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

from ulpcheck.backends.cuda import Gpu
from ulpcheck.backends.device import Launch
from ulpcheck.backends.emulator.device import Emulator
from ulpcheck.toolchain.nvrtc import Module

FORMATS = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
pytestmark = [pytest.mark.parametrize("name", FORMATS), pytest.mark.filterwarnings("ignore")]


@pytest.fixture
def device(backend):
    return Gpu() if backend == "cuda" else Emulator()


def saturated(x, name, relu=False):
    most = float(ml_dtypes.finfo(FORMATS[name]).max)
    x = np.where(x <= 0, 0, x) if relu else x
    return np.where(np.isnan(x), 0x7F, x.clip(-most, most).astype(FORMATS[name]).view(np.uint8))


def converted(device, ptx, launch, body, words):
    """The word that `body` leaves in r3, for each word in r2."""
    text = f"mad.wide.u32 d0, i, 4, p; ld.global.u32 r2, [d0]; {body} st.global.u32 [d0], r3;"
    module = Module(ptx(text).ptx.replace(".version 8.0", ".version 8.1"))
    return launch(device, module, words.astype(np.uint32), grid=words.size // 32)


@pytest.mark.parametrize("relu", ["", ".relu"])
def test_floats_round_to_nearest_and_saturate(device, ptx, launch, name, relu):
    # Every tie, and the floats on each side of it.
    words = ((np.arange(1 << 16)[:, None] << 16) + [-1, 0, 1]).ravel().astype(np.uint32)
    body = f"cvt.rn.satfinite{relu}.{name}x2.f32 h0, 0f3F800000, r2; cvt.u32.u16 r3, h0;"
    one = saturated(np.float32([1]), name).astype(int) << 8
    expected = saturated(words.view(np.float32), name, relu) | one
    np.testing.assert_array_equal(converted(device, ptx, launch, body, words), expected)


def test_every_pair_of_halves_is_converted(device, ptx, launch, name):
    halves = np.stack([np.arange(1 << 16), np.arange(1 << 16)[::-1]], 1).astype(np.uint16).ravel()
    body = f"cvt.rn.satfinite.{name}x2.f16x2 h0, r2; cvt.u32.u16 r3, h0;"
    expected = saturated(halves.view(np.float16).astype("f4"), name).astype("u1").view(np.uint16)
    got = converted(device, ptx, launch, body, halves.view(np.uint32))
    np.testing.assert_array_equal(got, expected)


def test_every_pair_of_fp8_numbers_widens_exactly(device, ptx, launch, name):
    pairs = np.arange(1 << 16, dtype=np.uint16)
    body = f"cvt.u16.u32 h0, r2; cvt.rn.f16x2.{name}x2 r3, h0;"
    exact = pairs.view(FORMATS[name]).astype(np.float16)
    expected = np.where(np.isnan(exact), 0x7FFF, exact.view(np.uint16))
    got = converted(device, ptx, launch, body, pairs)
    np.testing.assert_array_equal(got.view(np.uint16), expected)


@pytest.mark.gpu
def test_a_gpu_converts_every_float32_as_the_emulator_does(cuda, name):
    module = cuda(
        "KERNEL(unsigned short* out, unsigned first) { unsigned short pair; unsigned x = first + 2u"
        f' * I; asm("cvt.rn.satfinite.{name}x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(__uint_as_float('
        'x + 1)), "f"(__uint_as_float(x))); out[I] = pair; }'
    )
    count, devices = 1 << 23, (Gpu(), Emulator())
    functions = [device.load(module, "k") for device in devices]

    def differences(first):
        found = []
        for device, function in zip(devices, functions, strict=True):
            out = device.zeros(count // 2, np.uint16)
            device.run([Launch(function, count // 512, 256, (out, np.uint32(first)))])
            found.append(device.download(out))
        assert found[0].any() or first < 2**30
        return int(np.count_nonzero(found[0] != found[1]))

    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(differences, range(0, 2**32, count))) == 0
