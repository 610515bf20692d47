"""The keys of a kernel and of a regime. A field that is None was not given.

A field here is all that a key needs. It is then read from a config and from `ulpcheck.Kernel`, and
with `help` it is an option too. The keys that say where a kernel's code is are the front ends'.
"""

# ruff: noqa: RUF009  # Each default here is a dataclasses.field.

import dataclasses
import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from ulpcheck.config import rows, values
from ulpcheck.config.cases import Cases, check_cases, pick
from ulpcheck.config.keys import Table, checked, keys_of, setting
from ulpcheck.config.values import Dtypes
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.budget import METRICS
from ulpcheck.model.kernel import Range
from ulpcheck.model.key import Key
from ulpcheck.model.source import FrontEnds

MAX_SAMPLES = 1 << 40
LANGUAGES = ("cuda", "metal", "wgsl")  # The first is the default.
BOUND_KEYS = tuple(f"max_{metric}" for metric in METRICS)

# To give one key of a set is to inherit none of it. Any one bound passes a result, so an inherited
# bound would loosen a stricter one.
_RIVALS = ((*BOUND_KEYS, "spec"), ("exhaustive", "samples"))

Limit = float | str  # Text is an expression over the arguments and `exact`.
Ranges = Mapping[str, Range]  # By argument. "all" is for each that has none of its own.

_shared = functools.partial(setting, shared=True)
_coverage = functools.partial(_shared, section="coverage")
_budget = functools.partial(_shared, section="budget")
_bound = functools.partial(_budget, values.bound, by_case=True)
_switch = functools.partial(_budget, values.switch, by_case=True)


def _merge_ranges(inherited: Ranges, own: Ranges) -> Ranges:
    return own if "all" in own else {**inherited, **own}


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The keys that make a budget, which a kernel and a regime both have."""

    max_ulp: Cases[Limit] = _bound("E", "The largest error. Any one bound passes a result.")
    max_distance: Cases[Limit] = _bound("N", "The largest distance from correct rounding.")
    max_abs: Cases[Limit] = _bound("E", "The largest absolute error.")
    max_rel: Cases[Limit] = _bound("E", "The largest relative error.")
    max_noise: Cases[Limit] = _bound("E", "The largest error, in units of the inputs' noise.")
    allow_flush: Cases[bool] = _switch(help="Let subnormal inputs and results be taken as zero.")
    allow_overflow: Cases[bool] = _switch()
    signed_zero: Cases[bool] = _switch(help="Fail a zero of the wrong sign.")

    def bounds(self, dtype: Dtype, mode: str = "") -> dict[str, Limit]:
        """The limit on each metric that has one at this dtype and mode."""
        limits = {metric: pick(getattr(self, f"max_{metric}"), dtype, mode) for metric in METRICS}
        return {metric: limit for metric, limit in limits.items() if limit is not None}

    def declared_keys(self) -> Mapping[str, Key]:
        return keys_of(self)

    def given(self) -> Table:
        """The value of each key that was given."""
        own = {name: getattr(self, name) for name in keys_of(self)}
        return {name: value for name, value in own.items() if value is not None}

    def with_only(self, given: Table) -> Self:
        """Settings of the same kind that hold these checked values."""
        return type(self)(**given)

    def without(self, names: Collection[str]) -> Self:
        return self.with_only({k: value for k, value in self.given().items() if k not in names})

    def inheriting(self, base: Self) -> Self:
        """These settings, with those of `base` for what they leave out."""
        own, keys = self.given(), self.declared_keys()
        displaced = [name for rivals in _RIVALS if own.keys() & rivals for name in rivals]
        merged = base.without(displaced).given()
        for name, value in own.items():
            merged[name] = keys[name].merged(merged[name], value) if name in merged else value
        return self.with_only(merged)


@dataclass(frozen=True, kw_only=True)
class RegimeSettings(Limits):
    range: Ranges | None = setting(values.ranges, merge=_merge_ranges)
    where: Cases[str] = setting(values.text, by_case=True)
    reason: str | None = setting(values.text)
    accept: Cases[bool] = setting(values.switch, by_case=True)
    expect: float | None = setting(values.number)


Regimes = Mapping[str, RegimeSettings]


def _regimes(value: Any) -> Regimes:
    return {
        name: RegimeSettings(**checked(table, keys_of(RegimeSettings), f'regime "{name}"'))
        for name, table in values.table(value).items()
    }


def _merge_regimes(inherited: Regimes, own: Regimes) -> Regimes:
    """New regimes go first. One that has an inherited regime's name amends it."""
    new = {name: regime for name, regime in own.items() if name not in inherited}
    return new | {
        name: own[name].inheriting(regime) if name in own else regime
        for name, regime in inherited.items()
    }


@dataclass(frozen=True, kw_only=True)
class Settings(Limits):
    """The keys of a kernel, as a config, a command or a call gave them."""

    front_ends: FrontEnds = field(repr=False)
    source: Mapping[str, Any] = field(default_factory=dict)  # The keys that front ends declare.

    description: str | None = setting(values.text)
    group: tuple[str, ...] | None = _shared(values.names, repeats=True)
    language: str | None = _shared(
        values.choice(*LANGUAGES), "NAME", "cuda, metal or wgsl. [by the suffix of --include]"
    )
    ref: Cases[str] = setting(
        values.text, "NUMPY", "The reference: an expression, or MODULE:CALLABLE.", by_case=True
    )
    mode: tuple[str, ...] | None = _shared(
        values.names, "NAMES", "[precise,fast]", repeats=True, merge=lambda inherited, own: own
    )
    dtype: Dtypes | None = _shared(
        values.dtypes,
        "NAMES",
        "f16, bf16, f32, f64, e4m3, e5m2, i8, i32; or ARG=DTYPE.",
        repeats=True,
        merge=Dtypes.updated,
    )
    saturate: Cases[bool] = setting(
        values.switch,
        help="fp8 and integer results saturate on overflow. [yes]",
        by_case=True,
        negatable=True,
    )
    cols: tuple[int, ...] | None = setting(rows.lengths, "LIST", "A row kernel's row lengths.")
    shape: Mapping[str, str] | None = setting(
        rows.shapes,
        "ARG=SHAPE",
        "For a row kernel: rows,cols or cols or rows.",
        repeats=True,
        merge=lambda inherited, own: {**inherited, **own},
    )

    range: Ranges | None = _coverage(
        values.ranges, "[ARG=]LO:HI", "Both ends are included.", repeats=True, merge=_merge_ranges
    )
    exhaustive: bool | None = _coverage(values.switch, help="Try every input, up to 2^32.")
    samples: int | None = _coverage(
        values.whole(1, MAX_SAMPLES), "N", "Try a seeded sample of this size."
    )
    seed: int | None = _coverage(values.whole(0, (1 << 64) - 1), "N", "The sample's seed. [0]")
    inputs: tuple[Path, ...] | None = _coverage(
        values.paths, "FILE", "Hard cases of your own to add.", repeats=True
    )
    search: int | None = _shared(
        values.whole(0, MAX_SAMPLES),
        "N",
        "Inputs that the worst-case search may try; 0 for none.",
        section="search",
    )

    spec: str | None = _budget(
        values.text, "NAME", "cuda, opencl, metal, metal-fast, wgsl or torch."
    )
    function: str | None = setting(
        values.text, "NAME", "The function whose --spec bound applies.", section="budget"
    )
    regimes: Regimes | None = _shared(_regimes, merge=_merge_regimes)
    require: Cases[tuple[str, ...]] = setting(values.texts, by_case=True)
    forbid: Cases[tuple[str, ...]] = setting(values.texts, by_case=True)
    allow_growth: bool | None = _shared(values.switch)

    @property
    def dtypes(self) -> Dtypes:
        return self.dtype or Dtypes()

    @property
    def code(self) -> Table:
        """Those of the source's keys that choose a front end. It is empty if no code is given."""
        choosing = (kind.CHOSEN_BY for kind in self.front_ends)
        return {name: self.source[name] for name in choosing if name and name in self.source}

    @property
    def sets_bounds(self) -> bool:
        return bool(self.given().keys() & {*BOUND_KEYS, "spec"})

    def declared_keys(self) -> Mapping[str, Key]:
        return kernel_keys(self.front_ends)

    def given(self) -> Table:
        return {**self.source, **super().given()}

    def with_only(self, given: Table) -> "Settings":
        own = {name: given[name] for name in keys_of(self) if name in given}
        source = {name: value for name, value in given.items() if name not in own}
        return Settings(front_ends=self.front_ends, source=source, **own)

    def with_result_dtypes(self, dtypes: tuple[Dtype, ...]) -> "Settings":
        return dataclasses.replace(self, dtype=Dtypes(dtypes, self.dtypes.arguments))

    def check_cases(self, modes: Collection[str]) -> None:
        """Refuse a value, of its own or of a regime, for a dtype or mode that does not exist."""
        for settings in (self, *(self.regimes or {}).values()):
            for value in settings.given().values():
                check_cases(value, modes)


def kernel_keys(front_ends: FrontEnds) -> dict[str, Key]:
    """Every key that a kernel may have."""
    of_sources: dict[str, Key] = {}
    for kind in front_ends:
        for name, key in kind.KEYS.items():
            of_sources.setdefault(name, key)
    return {**of_sources, **keys_of(Settings)}


def read_settings(
    written: Any, front_ends: FrontEnds, owner: str, directory: Path = Path()
) -> Settings:
    """Check a table of a kernel's keys. `owner` names the table in an error."""
    given = checked(written, kernel_keys(front_ends), owner, directory)
    return Settings(front_ends=front_ends).with_only(given)
