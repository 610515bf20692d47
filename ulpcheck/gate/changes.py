"""What the gate finds, as values. report/gate/ puts them into sentences."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from ulpcheck.gate.baseline.entry import Binades, Key, Record, RegimeCriteria
from ulpcheck.model.budget import Budget
from ulpcheck.model.gate import Level
from ulpcheck.model.result import Example, RegimeResult, Result
from ulpcheck.model.tally import Witness

# What differs in how a kernel was built and where it ran: the old and new value, by name.
BuildChanges = Mapping[str, tuple[str | None, str | None]]


class Quantity(Enum):
    """What the two numbers of a FigureChange are."""

    FIGURE = auto()  # The error itself, or the count's total.
    SHARE = auto()  # The percentage of one binade's inputs.
    FOUND = auto()  # A count among any inputs at all, where the baseline has none.


@dataclass(frozen=True)
class FigureChange:
    """One figure of one regime that differs from the baseline's."""

    regime: int
    figure: str  # A name in entry.FIGURES.
    before: float | None  # None for an error where every number was correctly rounded.
    after: float
    binades: Binades | None = None  # None for the regime as a whole.
    in_budget: bool = False
    witness: Witness | None = None  # Only a figure that grew has one.
    quantity: Quantity = Quantity.FIGURE

    @property
    def ratio(self) -> float:
        before = self.before
        if before is None and self.figure == "ulp":
            before = 0.5
        return self.after / before if before else math.inf


@dataclass(frozen=True)
class Regression:
    """All that got worse in one regime."""

    figures: tuple[FigureChange, ...]  # The largest growth of each figure, the most telling first.
    binades: int  # How many single binades got worse.
    example: Example  # It shows the first of the figures.
    permitted: bool  # By allow_growth.
    may_be_older: bool  # The baseline never tried the example's input.
    build_changes: BuildChanges


@dataclass(frozen=True)
class Improvement:
    figure: FigureChange
    exhaustive: bool


@dataclass(frozen=True)
class BrokenBudget:
    regime: RegimeResult
    example: Example


@dataclass(frozen=True)
class UntriedFault:
    """A failure at a singled-out input, of which an older baseline knows nothing."""

    example: Example
    new_code: bool


@dataclass(frozen=True)
class UnjudgedChange:
    """A result changed, or may have, at an input where the reference has no value."""

    example: Example
    before: Example | None  # None if the baseline does not hold this input.
    count: int  # Of such inputs in the regime.


@dataclass(frozen=True)
class NoGrowth:
    """The code or its bits changed, and no recorded figure grew."""

    regimes: tuple[str, ...]  # Those whose bits changed.
    without_typical: tuple[str, ...]  # Those of them whose typical errors were not compared.
    exhaustive: bool  # Every input was compared.
    stores_typical: bool  # The baseline has typical errors.
    stores_exhaustive: bool  # The baseline has an exhaustive record.
    can_sweep: bool  # The kernel has few enough inputs to try them all.
    build_changes: BuildChanges


@dataclass(frozen=True)
class OtherCoverage:
    """The figures were compared on this record's inputs, which are not the check's."""

    record: Record


class Topic(Enum):
    """What a Remark is about."""

    # The criteria.
    ARGUMENTS = auto()
    ROWS = auto()
    REFERENCE = auto()
    FORMULA = auto()  # Of a kernel that has no `ref`.
    FORMULA_KEPT = auto()
    REFERENCE_CODE = auto()
    REFERENCE_VALUES = auto()
    SATURATE = auto()
    RANGE_WIDENED = auto()
    RANGE_NARROWED = auto()
    REGIME_DROPPED = auto()
    REGIME_ADDED = auto()
    REGIME_CHANGED = auto()
    REGIMES_REORDERED = auto()
    BUDGET_LOOSENED = auto()
    BUDGET_TIGHTENED = auto()
    RULE_DROPPED = auto()
    # The settings.
    ALLOW_GROWTH_ON = auto()
    ALLOW_GROWTH_OFF = auto()
    ALLOW_GROWTH_UNRECORDED = auto()
    EXHAUSTIVE_OFF = auto()
    INPUTS_FEWER = auto()
    INPUTS_REPLACED = auto()
    INPUTS_MORE = auto()
    GROUP_LEFT = auto()
    # Which entries there are.
    NO_BASELINE = auto()
    NO_ENTRY = auto()
    NOT_AUDITED = auto()
    RENAMED = auto()
    DROPPED = auto()
    REMOVED = auto()
    NOT_SELECTED = auto()
    NOT_COVERED = auto()
    # What was measured.
    OTHER_BACKEND = auto()
    OTHER_SAMPLE_SAME_CODE = auto()
    OTHER_SAMPLE_NEW_CODE = auto()
    EXHAUSTIVE_RECORD_LOST = auto()
    SAMPLE_SHRANK = auto()
    BITS_OF_DOUBTFUL = auto()
    BITS_OF_UNDECIDED = auto()
    DOUBTFUL = auto()
    NOTHING_JUDGED = auto()
    FROM_AUDIT = auto()  # A warning or a broken rule, which the result holds as a sentence.


Value = str | int | Budget | RegimeCriteria


@dataclass(frozen=True)
class Remark:
    """A fact that needs no more than some names, and an old and a new value."""

    topic: Topic
    names: tuple[str, ...] = ()
    before: Value = ""
    after: Value = ""


@dataclass(frozen=True)
class ConfigEdits:
    """The config differs from what the baseline holds, as its author may have meant."""

    edits: tuple[Remark, ...]


Detail = (
    Regression
    | Improvement
    | BrokenBudget
    | UntriedFault
    | UnjudgedChange
    | NoGrowth
    | OtherCoverage
    | ConfigEdits
    | Remark
)


class NextStep(Enum):
    """The command that goes with a change."""

    EVALUATE = auto()  # Its example.
    UPDATE = auto()
    UPDATE_EXHAUSTIVE = auto()
    UPDATE_ALL = auto()
    CHECK_EXHAUSTIVE = auto()


@dataclass(frozen=True)
class Change:
    level: Level
    detail: Detail
    about: Result | Key | None = None  # None if it is about the whole check.
    regime: str = ""
    next_step: NextStep | None = None
    recorded: bool = False  # An update has accepted it.
