"""A kernel at one dtype, with everything that its audit needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ulpcheck.errors import UlpcheckError, UsageError
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.formula.expression import ARGUMENTS as ARGUMENTS
from ulpcheck.formula.expression import Expression
from ulpcheck.model.budget import Budget
from ulpcheck.model.formula import NoFormula
from ulpcheck.model.location import Location
from ulpcheck.model.rows import RowLayout
from ulpcheck.model.source import Mode, Source
from ulpcheck.reference.definition import Reference

CONFIG_FILE = "ulpcheck.toml"

# Both ends are included, and are values of the argument's dtype.
Range = tuple[float, float]

BUILT_IN_MODES = {"precise": Mode("precise"), "fast": Mode("fast", ("--use_fast_math",))}
# These too need no declaration, but no kernel is audited in them unasked.
FUSION_MODES = {
    "fused": Mode("fused", ("--fmad=true",)),
    "unfused": Mode("unfused", ("--fmad=false",)),
}


@dataclass(frozen=True)
class Regime:
    """A named set of inputs, which has a budget and a verdict of its own."""

    name: str
    where: Expression  # Over the arguments and `exact`.
    text: str  # The same set, for a reader.
    reason: str = ""
    expect: float | None = None  # The value due where the reference itself says none.
    is_default: bool = False


@dataclass(frozen=True)
class Build:
    """A kernel in one mode."""

    mode: Mode
    source: Source
    budgets: tuple[Budget, ...]  # One for each regime.
    require: tuple[str, ...] = ()  # PTX instructions
    forbid: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # Sentences on settings that have no effect.


@dataclass(frozen=True)
class Coverage:
    """Which inputs to try. None leaves the choice to the backend."""

    exhaustive: bool | None = None
    samples: int | None = None
    seed: int = 0
    search: int | None = None  # How many inputs the worst-case search may try.
    inputs: tuple[Path, ...] = ()  # Files of the user's own hard cases.


@dataclass(frozen=True)
class Origin:
    """Where a kernel was declared, and how a command names it again."""

    location: Location = field(default_factory=Location)  # Its table, if it has a config.
    words: tuple[str, ...] = ()  # Follow `ulpcheck eval` or `ulpcheck run`.
    budget_words: tuple[str, ...] = ()  # The options that gave it its budget.


@dataclass(frozen=True)
class Kernel:
    """A kernel at one dtype, in each of the modes to audit."""

    name: str
    dtype: Dtype  # The result's.
    arguments: Mapping[str, Dtype]
    known_reference: Reference | None  # Without one the kernel can be run, but not audited.
    builds: tuple[Build, ...]
    regimes: tuple[Regime, ...]  # An input belongs to the first that matches; the last always does.
    domain: Mapping[str, Range] = field(default_factory=dict)  # Other arguments take any bits.
    coverage: Coverage = Coverage()
    allow_growth: bool = False
    origin: Origin = Origin()
    own_regimes: tuple[str, ...] = ()  # The names of those that the user gave a condition.
    rows: RowLayout | None = None  # Only a row kernel has one.
    reference_is_formula: bool = False  # It has no `ref`, so its own formula is its reference.
    # Why its formula could not be read, if it has no reference.
    formula_error: UlpcheckError | None = field(default=None, compare=False)

    def require_reference(self) -> Reference:
        """The reference. It is a UsageError that a kernel to be audited has none."""
        if self.known_reference is not None:
            return self.known_reference
        if self.formula_error and not isinstance(self.formula_error, NoFormula):
            raise self.formula_error
        why = f" Its code has no formula, since {self.formula_error}" if self.formula_error else ""
        raise UsageError(
            f'Kernel "{self.name}" needs a reference, '
            f'such as --ref "np.expm1(x)" or the key ref.{why}'
        )

    @property
    def reference(self) -> Reference:
        return self.require_reference()

    @property
    def x_dtype(self) -> Dtype:
        """The dtype of `x`, whose binades a tally is kept by."""
        return self.arguments["x"]
