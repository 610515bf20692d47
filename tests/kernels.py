"""Builds the model's kernels for tests of the parts behind the public API."""

from ulpcheck.config import keys
from ulpcheck.config.file import Config
from ulpcheck.config.selection import select


def declare(*names, **given):
    (kernel,) = select(names, keys.checked(given, keys.KERNEL_KEYS, "The test"), Config())
    return kernel
