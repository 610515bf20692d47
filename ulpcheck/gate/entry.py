"""What a baseline holds for one kernel at one dtype in one mode."""

from collections.abc import Mapping
from dataclasses import dataclass

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.kernel import Range
from ulpcheck.model.tally import Witness

MAXIMA = ("ulp", "abs", "rel")
COUNTED = ("failing", "wrong_class", "flushes")
KNOWN = ("failing", "wrong_class")
SAMPLE = "sample"
NATURAL = "natural"  # The related arguments and round numbers that go with a sample.

Key = tuple[str, str, str]  # The kernel's name, the result's dtype and the mode.


@dataclass(frozen=True, order=True)
class Binades:
    """Consecutive binades of x. They are numbered by magnitude, from 0."""

    first: int
    last: int
    signs: str  # "+", "-" or "+-"

    def members(self, dtype: Dtype) -> list[int]:
        """The same binades, as a tally numbers them."""
        starts = (dtype.binades // 2 * (sign == "-") for sign in self.signs)
        return [start + size for start in starts for size in range(self.first, self.last + 1)]


@dataclass(frozen=True)
class Count:
    total: int
    peak: float  # The largest percentage of any one binade's inputs, rounded up.


@dataclass(frozen=True)
class Line:
    """The figures of a run of like binades in one regime."""

    binades: Binades
    maxima: Mapping[str, float]  # Rounded up. Empty if every number is correctly rounded.
    counts: Mapping[str, Count]  # Those that are not 0.


@dataclass(frozen=True)
class Measured:
    """One regime under one coverage."""

    digest: str
    lines: tuple[Line, ...]


@dataclass(frozen=True)
class Record:
    """One sweep, one fixed sample, or the natural inputs beside it."""

    plan: str  # As in a result.
    settings: Mapping[str, int]  # A sample's seed, samples and search, as in a config.
    device: str
    regimes: Mapping[int, Measured]


@dataclass(frozen=True)
class StoredWitness:
    """One of a regime's worst inputs, with the result and the error that it had."""

    witness: Witness
    ulp: float | None


@dataclass(frozen=True)
class RegimeTerms:
    name: str
    where: str
    expect: str
    bounds: tuple[tuple[str, str], ...]  # Each a metric and its limit.
    switches: tuple[str, ...]  # Those of a budget that are on.


@dataclass(frozen=True)
class Terms:
    """What a kernel was held to. Figures mean the same only under the same terms."""

    arguments: Mapping[str, Dtype]
    reference: str
    body: str  # A hash of a callable reference's source.
    domain: Mapping[str, Range]
    regimes: tuple[RegimeTerms, ...]
    rules: tuple[tuple[str, str], ...]  # Each is "require" or "forbid", and an instruction.


@dataclass(frozen=True)
class Settings:
    """The keys of a config that decide how much the gate notices, beyond the terms."""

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
    terms: Terms
    built: Mapping[str, str]  # source, flags, compiler, arch and code
    records: Mapping[str, Record]  # "sample", "exhaustive" or both, and perhaps "natural".
    # By regime. These two take in the search and the user's own inputs too.
    known: Mapping[tuple[int, str], frozenset[int]]  # The binades that hold each of KNOWN.
    worst: Mapping[int, tuple[StoredWitness, ...]]
    # An entry from an early release has neither.
    settings: Settings | None = None
    typical: TypicalErrors | None = None


Baseline = Mapping[Key, Entry]
