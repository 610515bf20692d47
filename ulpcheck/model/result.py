"""What an audit finds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ulpcheck.errors import UlpcheckError
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.model.budget import Budget
from ulpcheck.model.kernel import Build, Kernel, Range, Regime
from ulpcheck.model.location import Location
from ulpcheck.model.rows import ShownRow
from ulpcheck.model.tally import Tally, Witness

EXHAUSTIVE = "exhaustive"


@dataclass(frozen=True)
class Plan:
    """Which inputs a result's counts are of."""

    kind: Literal["exhaustive", "sample", "recorded", "one input"]
    samples: int = 0  # For a sample: the size that was asked for, or the default that was used.
    fingerprint: str = ""  # For a sample: equal in two plans only if their inputs are equal.

    @property
    def exhaustive(self) -> bool:
        return self.kind == EXHAUSTIVE

    @property
    def name(self) -> str:
        """How a baseline stores it."""
        return self.fingerprint or self.kind


@dataclass(frozen=True)
class Example:
    """One input, run again and judged by the arbiter."""

    args: tuple[float, ...]
    got: float
    exact: str  # A decimal of 25 digits, or inf, -inf, nan.
    errors: Mapping[str, float]  # By metric. Empty unless both results are finite numbers.
    passed: bool
    regime: str
    events: tuple[str, ...] = ()  # Those of tally.EVENTS that it is, and "undecided".
    witness: Witness = field(kw_only=True, repr=False)  # What makes the input again.
    row: ShownRow | None = field(default=None, kw_only=True)  # For a row kernel.
    largest: float = field(default=math.inf, kw_only=True)  # The largest result of its dtype.


@dataclass(frozen=True)
class Figures:
    """What a result and each of its regimes have in common. A sampled maximum is a lower bound."""

    passed: bool
    inputs: int  # The sweep's or the fixed sample's, as are the counts below.
    exhaustive: bool
    failing: int
    wrong_class: int
    flushes: int
    counts: Mapping[str, int]  # Each of tally.EVENTS, "doubtful" and "undecided".
    max_ulp: float  # The maxima and examples take in the search too.
    max_distance: int
    max_abs: float
    max_rel: float
    max_noise: float | None  # None for an elementwise kernel whose budget does not use it.
    digest: str
    worst: Example | None  # The input behind max_ulp; failing that, a wrong class.
    examples: Mapping[str, Example]  # By metric, by event, and "failing": the worst that fails.


@dataclass(frozen=True)
class RegimeResult(Figures):
    regime: Regime
    budget: Budget
    gravest: Example | None = None  # The failure that matters most, by model/harm.py.

    @property
    def name(self) -> str:
        return self.regime.name


def why_nothing_is_judged(regimes: Sequence[RegimeResult]) -> str:
    """Why there is no verdict. It is empty if some input was held to a budget that can fail."""
    known = [r for r in regimes if r.inputs > r.counts["not_judged"] + r.counts["doubtful"]]
    if any(not regime.budget.accept for regime in known):
        return ""
    if known:
        return "No input could be judged outside an accepted regime"
    return "No input could be judged"


@dataclass(frozen=True)
class SingledOut:
    """What a sampled audit found at thresholds, related arguments and round numbers."""

    everything: Tally
    natural: Tally  # Without the thresholds, which move with the code and the reference.
    plan: str  # A hash of the inputs behind `natural`.
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class InputErrors:
    """The error at each input of a small sample. Each array has one row for an input."""

    axis: Dtype  # As in a tally.
    samples: int  # The size that was asked for.
    complete: bool  # These are all of the kernel's inputs.
    inputs: Array  # As in a witness.
    got: Array
    regime: Array
    binade: Array
    ulp: Array  # At most that of a result with no right digit.
    failing: Array


@dataclass(frozen=True)
class Result(Figures):
    """One kernel at one dtype in one mode."""

    definition: Kernel = field(repr=False)
    build: Build = field(repr=False)
    regimes: tuple[RegimeResult, ...] = field(repr=False)  # Those that hold an input.
    within_budget: tuple[Range, ...] | None  # For one float argument; true ends if exhaustive.
    swept: Tally = field(repr=False)  # The sweep or the fixed sample.
    found: Tally = field(repr=False)  # The search, and inputs added to the sample.
    plan: Plan
    code: str  # A hash of the compiled code, or empty where there is none to hash.
    warnings: tuple[str, ...] = ()
    # What a report on many kernels may say in place of a warning, for those that have a short form.
    gists: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    # Sentences on `require`, `forbid` and undefined behaviour. Any one fails it.
    broken_rules: tuple[str, ...] = ()
    unsteady: bool = False  # Its bits may change from run to run. A warning says why.
    left_out: tuple[str, ...] = field(default=(), repr=False)  # Of its source, to make it build.
    singled_out: SingledOut | None = field(default=None, repr=False)  # A part of `found`.
    other_finds: Tally | None = field(default=None, repr=False)  # The rest, if it has that part.
    environment: "Environment | None" = field(default=None, repr=False)  # Set in a report.

    def __post_init__(self) -> None:
        # However a result was made, it is no better than its settings and its reference.
        inherited = self.definition.reference.warnings
        warnings = (*self.warnings, *self.build.warnings, *inherited)
        object.__setattr__(self, "warnings", tuple(dict.fromkeys(warnings)))

    @property
    def kernel(self) -> str:
        return self.definition.name

    @property
    def dtype(self) -> str:
        return self.definition.dtype.name

    @property
    def mode(self) -> str:
        return self.build.mode.name


@dataclass(frozen=True)
class Environment:
    """What ran a kernel, or a report's kernels."""

    backend: str  # cuda, emulator, metal, metal-model, wgpu, python or recorded
    device: str
    arch: str
    compiler: str
    note: str = ""  # Why `auto` chose as it did, and what is not known about that choice.
    # Figures are compared only within one family, such as "metal-model" or "wgpu on llvmpipe".
    # It is empty for CUDA, which has the same bits on the emulator as on a GPU.
    family: str = ""


@dataclass(frozen=True)
class Skipped:
    """A kernel that could not be audited at one dtype, in a run that went on without it."""

    name: str
    dtype: str
    location: Location  # Where it is declared.
    error: UlpcheckError

    @property
    def reason(self) -> str:
        return str(self.error)


@dataclass(frozen=True)
class Report:
    environment: Environment
    results: tuple[Result, ...]
    skipped: tuple[Skipped, ...] = ()

    @property
    def passed(self) -> bool:
        complete = bool(self.results) and not self.skipped
        return complete and all(result.passed for result in self.results)
