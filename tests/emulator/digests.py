"""Sums the digest of a float32 expression over a binade, to compare with one that a GPU gave."""

from pathlib import Path

import numpy as np

from ulpcheck.backends.device import Launch
from ulpcheck.toolchain.nvrtc import compile_source


def load(device, expression, mode):
    """Load digest.cu for `expression`, which is CUDA or the name of an approximate instruction."""
    statement = f"got = {expression}"
    if ".approx" in expression:
        statement = f'asm("{expression} %0, %1;" : "=f"(got) : "f"(x))'
    source = f"#define RESULT {statement}\n" + Path(__file__).with_name("digest.cu").read_text()
    flags = ["--use_fast_math"] if mode == "fast" else []
    return device.load(compile_source(source, flags, device.arch, cubin=False), "digest")


def binade_digest(device, function, binade):
    total = device.zeros(1, np.uint64)
    device.run([Launch(function, 1024, 256, (np.uint32(binade << 23), total))])
    return int(device.download(total)[0])
