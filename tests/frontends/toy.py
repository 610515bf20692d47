"""A whole front end, for a toy language: a file of coefficients, evaluated by Horner's rule.

`python toy.py WORDS...` is the ulpcheck command with this front end in its table.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from ulpcheck.config import values
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.frontends.protocol import Built, FrontEnd, Placement
from ulpcheck.model.key import Key
from ulpcheck.model.location import Location


@dataclass(frozen=True)
class Horner:
    """The runner. It takes NumPy's arrays, so NumPy judges its results."""

    coefficients: tuple[float, ...]
    dtype: Dtype
    judge_device = None
    module = None
    warnings = ()

    def bind(self, args, out):
        def step():
            x = args[0].view(self.dtype.numpy)
            out.view(x.dtype)[:] = np.polyval(np.array(self.coefficients, x.dtype), x)

        return step


@dataclass(frozen=True, kw_only=True)
class Polynomial(FrontEnd):
    TITLE = "a polynomial"
    KEYS: ClassVar = {"polynomial": Key(values.path, "FILE", "Coefficients, the highest first.")}
    CHOSEN_BY = "polynomial"

    polynomial: Path

    def fingerprint(self):
        return hashlib.sha256(self.polynomial.read_bytes()).hexdigest()[:12]

    def definition(self):
        return Location(str(self.polynomial), 1)

    def build(self, kernel, build, backend):
        coefficients = tuple(map(float, self.polynomial.read_text().split()))
        placement = Placement("horner", "an abacus", "polynomials")
        return Built(Horner(coefficients, kernel.dtype), placement)


if __name__ == "__main__":
    from ulpcheck.frontends.table import FRONT_ENDS

    FRONT_ENDS.append(Polynomial)  # The one line in the table.

    from ulpcheck.cli.main import main

    main()
