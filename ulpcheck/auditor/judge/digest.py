"""The checksum of a run's output bits. It is a sum, so parts add up in any order."""

from collections.abc import Sequence

import numpy as np

from ulpcheck.floats.dtypes import Array, Dtype, FloatClass


def mix(z: Array) -> Array:
    """splitmix64's finalizer."""
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(z ^ z >> np.uint64(31))


def input_keys(dtypes: Sequence[Dtype], args: Sequence[Array]) -> Array:
    """64 bits for each input: x in the top bits, and each later argument mixed in."""
    keys = args[0].astype(np.uint64) << np.uint64(64 - dtypes[0].bits)
    for bits in args[1:]:
        keys = mix(mix(keys) + bits.astype(np.uint64))
    return keys


def summands(keys: Array, dtype: Dtype, got: Array) -> Array:
    """What each input adds to the digest. Every NaN result counts as the same one."""
    bits = got.astype(np.uint64)
    if dtype.has_nan:
        bits = np.where(dtype.classify(got) == FloatClass.NAN, np.uint64(dtype.nan_bits), bits)
    return mix((mix(keys) if dtype.bits == 64 else keys) ^ bits)
