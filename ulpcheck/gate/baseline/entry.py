"""What a baseline holds for one kernel at one dtype in one mode."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.kernel import Range
from ulpcheck.model.tally import Witness


@dataclass(frozen=True)
class Figure:
    """A measure of accuracy that a baseline stores, and that may not grow."""

    kind: Literal["maximum", "count", "typical"]
    priority: int  # When several grow, the message leads with the lowest.
    known: bool = False  # The binades where the count is not 0 are stored too.
    rechecked: bool = False  # The maximum is also compared at the worst inputs.


# By the name that a tally and the file use, in the order of the file.
FIGURES = {
    "ulp": Figure("maximum", 1, rechecked=True),
    "abs": Figure("maximum", 2, rechecked=True),
    "rel": Figure("maximum", 3),
    "noise": Figure("maximum", 3),  # Only where it is measured.
    "failing": Figure("count", 4, known=True),
    "wrong_class": Figure("count", 0, known=True),
    "flushes": Figure("count", 5),
    "typical": Figure("typical", 6),
}
MAXIMA = tuple(name for name, figure in FIGURES.items() if figure.kind == "maximum")
COUNTED = tuple(name for name, figure in FIGURES.items() if figure.kind == "count")
KNOWN = tuple(name for name, figure in FIGURES.items() if figure.known)
RECHECKED = tuple(name for name, figure in FIGURES.items() if figure.rechecked)

SAMPLE = "sample"
NATURAL = "natural"  # The related arguments and round numbers that go with a sample.

Key = tuple[str, str, str]  # The kernel's name, the result's dtype and the mode.


@dataclass(frozen=True, order=True)
class Binades:
    """Consecutive binades of x. They are numbered by magnitude, from 0."""

    first: int
    last: int
    signs: str  # "+", "-" or "+-"

    @staticmethod
    def single(binade: int, dtype: Dtype) -> "Binades":
        """The one binade that has this number in a tally."""
        negative, size = divmod(binade, dtype.binades // 2)
        return Binades(size, size, "-" if negative else "+")

    @property
    def is_single(self) -> bool:
        return self.first == self.last and self.signs != "+-"

    def overlaps(self, other: "Binades") -> bool:
        return self.signs == other.signs and self.first <= other.last and other.first <= self.last

    def members(self, dtype: Dtype) -> list[int]:
        """The same binades, as a tally numbers them."""
        starts = (dtype.binades // 2 if sign == "-" else 0 for sign in self.signs)
        return [start + size for start in starts for size in range(self.first, self.last + 1)]


@dataclass(frozen=True)
class LineCount:
    total: int
    peak: float  # The largest percentage of any one binade's inputs, rounded up.


@dataclass(frozen=True)
class FigureLine:
    """The figures of neighbouring binades of one regime that have similar errors."""

    binades: Binades
    maxima: Mapping[str, float]  # Rounded up. Empty if every number is correctly rounded.
    counts: Mapping[str, LineCount]  # Those that are not 0.


@dataclass(frozen=True)
class RegimeRecord:
    """One regime under one coverage."""

    digest: str
    lines: tuple[FigureLine, ...]


@dataclass(frozen=True)
class Record:
    """One sweep, one fixed sample, or the natural inputs beside it."""

    plan: str  # The name of the result's plan.
    settings: Mapping[str, int]  # A sample's seed, samples and search, as in a config.
    device: str
    regimes: Mapping[int, RegimeRecord]


@dataclass(frozen=True)
class StoredWitness:
    """One of a regime's worst inputs, with the result and the error that it had."""

    witness: Witness
    ulp: float | None


@dataclass(frozen=True)
class RegimeCriteria:
    name: str
    where: str
    expect: str
    bounds: tuple[tuple[str, str], ...]  # Each a metric and its limit.
    switches: tuple[str, ...]  # Those of a budget that are on.


@dataclass(frozen=True)
class Criteria:
    """What a kernel was held to. Figures mean the same only under the same criteria."""

    arguments: Mapping[str, Dtype]
    reference: str
    body: str  # A hash of a callable reference's source.
    domain: Mapping[str, Range]
    regimes: tuple[RegimeCriteria, ...]
    rules: tuple[tuple[str, str], ...]  # Each is "require" or "forbid", and an instruction.
    rows: tuple[str, ...] = ()  # For a row kernel: its lengths and shapes, as cols=7,33 y=cols.
    saturates: bool = True  # False only if the key turns off what the dtype or the reference does.


@dataclass(frozen=True)
class Settings:
    """The keys of a config that decide how much the gate notices, beyond the criteria."""

    allow_growth: bool = False
    exhaustive: bool = False
    inputs: int = 0  # How many the files of the key `inputs` hold.
    inputs_checksum: str = "0"
    groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class TypicalLine:
    binades: Binades
    ulp: float


@dataclass(frozen=True)
class TypicalErrors:
    """As typical.py measures them, on a sample of their own."""

    samples: int
    plan: str  # A hash of that sample.
    lines: Mapping[int, tuple[TypicalLine, ...]]  # By regime.


@dataclass(frozen=True)
class Entry:
    key: Key
    declared: bool  # By the config, and not only on a command line.
    criteria: Criteria
    built: Mapping[str, str]  # source, flags, compiler, arch and code
    records: Mapping[str, Record]  # "sample", "exhaustive" or both, and perhaps "natural".
    # By regime. These two take in the search and the user's own inputs too.
    known: Mapping[tuple[int, str], frozenset[int]]  # The binades that hold each of KNOWN.
    worst: Mapping[int, tuple[StoredWitness, ...]]
    # An entry of format 1 has neither.
    settings: Settings | None = None
    typical: TypicalErrors | None = None


Baseline = Mapping[Key, Entry]
