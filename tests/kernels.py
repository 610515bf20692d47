"""Builds the model's kernels for tests of the parts behind the public API."""

from ulpcheck.commands.request import read_request

# A small audit, as keywords and as options.
QUICK = {"samples": 2000, "search": 0}
QUICK_OPTIONS = ("--samples", "2000", "--search", "0")


def declare_all(*names, config=None, **keys):
    """The kernels that `ulpcheck run` would audit."""
    return read_request(keys, "The test", config=config).kernels(names)


def declare(*names, **keys):
    (kernel,) = declare_all(*names, **keys)
    return kernel
