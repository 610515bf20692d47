"""What the tests of row kernels share."""

import json
import tomllib
from pathlib import Path

import numpy as np
from click.testing import CliRunner

import ulpcheck
from ulpcheck.cli.main import cli

KERNELS = Path(__file__).with_name("kernels")
SOFTMAX = "scipy.special.softmax(x, axis=-1)"
LAYER_NORM = "(x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)"
FEW = {"samples": 120, "search": 0}


def known(name, entry, **more):
    """One entry of a file in kernels/, with the keys that its config has."""
    keys = tomllib.loads((KERNELS / "ulpcheck.toml").read_text())["kernels"][name]
    keys |= {"include": KERNELS / keys["include"], "entry": entry, "mode": "precise", **more}
    return ulpcheck.Kernel(name, **keys)


def result_of(kernel, **options):
    (result,) = ulpcheck.audit(kernel, **options).results
    return result


def failing(result):
    """The example that each failing regime shows."""
    return {own.name: own.examples["failing"] for own in result.regimes if not own.passed}


def command(*words):
    return CliRunner().invoke(cli, [str(word) for word in words], catch_exceptions=False)


def document(*words):
    """A command's JSON report."""
    return json.loads(command(*words, "--json", "-").stdout)


def softmax(x):
    exponentials = np.exp(x - x.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def softmax_of_unshifted(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)
