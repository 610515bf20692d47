"""Turns declared regimes into conditions, and adds the defaults that leave no input out."""

import dataclasses
import functools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from ulpcheck.config.cases import pick
from ulpcheck.config.inherited import parse_with_inherited
from ulpcheck.config.settings import Regimes, RegimeSettings
from ulpcheck.errors import UsageError, suggest, within
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.floats.text import hex_float
from ulpcheck.formula.expression import Expression
from ulpcheck.formula.parser import parse
from ulpcheck.model.budget import NEAR_OVERFLOW
from ulpcheck.model.kernel import Range, Regime
from ulpcheck.model.rows import FAMILIES
from ulpcheck.reference.host import evaluate

MAX_REGIMES = 64

# Each name, and the magnitude that it ends below.
_SIZES = (("tiny", 1e-3), ("small", 1.0), ("moderate", 100.0), ("large", 1e5))

# A whole side of a comparison, such as "1 / MIN" or "MAX / 16".
_SCALED_LIMIT = re.compile(
    r"(?:^|(?<=[<>=] )|(?<=[<>=]))(?:[1-9]\d* *[*/] *(?:MAX|MIN)|(?:MAX|MIN) *[*/] *[1-9]\d*)"
    r"(?= *(?:$|[<>=)]|and\b|or\b))"
)
_NOTATION = (
    (r"not \(isfinite\((\w)\) and isfinite\((\w)\)\)", r"\1 or \2 is ±inf or NaN"),
    (r"not isfinite\((\w+)\)", r"\1 is ±inf or NaN"),
    (r"\babs\((\w+)\)", r"|\1|"),
    (r"\*\*", "^"),
    ("<=", "≤"),
    (">=", "≥"),
    ("!=", "≠"),
    ("==", "="),
)


@dataclass(frozen=True)
class RegimeRow:
    """A regime, and what its budget comes from."""

    regime: Regime
    settings: RegimeSettings = dataclasses.field(default_factory=RegimeSettings)
    clause: str = ""  # The name of the spec's clause that it lies in, if any.

    @property
    def has_settings(self) -> bool:
        return bool(self.settings.given())


def parse_over(text: str, arguments: Mapping[str, Dtype], dtype: Dtype) -> Expression:
    """A condition or a bound. MAX and MIN are the result's largest and smallest normal values."""
    constants = {"MAX": dtype.largest, "MIN": dtype.smallest_normal}
    return parse_with_inherited(text, [*arguments, "exact"], constants, dtype)


def fit_ranges(ranges: Mapping[str, Range], arguments: Mapping[str, Dtype]) -> dict[str, Range]:
    """Each argument's range, with ends that its dtype can hold."""
    for name in ranges.keys() - {"all", *arguments}:
        raise UsageError(f"there is a range for {name}, which is not an argument of this kernel.")
    chosen = {name: ranges.get(name, ranges.get("all")) for name in arguments}
    return {name: _fit(ends, arguments[name]) for name, ends in chosen.items() if ends}


def _fit(ends: Range, dtype: Dtype) -> Range:
    """Ends go to the nearest value, but a finite one stays finite and a nonzero one nonzero."""
    low, high = ends
    if not dtype.is_float:
        least, most = -dtype.largest - 1, dtype.largest
        return float(math.ceil(min(max(low, least), most + 1))), float(
            math.floor(max(min(high, most), least - 1))
        )

    def nearest(end: float, outward: float) -> float:
        value = float(dtype.widen(dtype.round(end)))
        if math.isinf(value) and math.isfinite(end):
            return math.copysign(dtype.largest, end) if end * outward > 0 else end
        if value == 0 and end * outward < 0:
            return math.copysign(2.0**dtype.least_exponent, end)
        return value

    return nearest(low, -1), nearest(high, 1)


def describe_range(name: str, low: str, high: str) -> str:
    if low == high:
        return f"{name} = {low}"
    if low == "-inf":
        return f"any {name}" if high == "inf" else f"{name} ≤ {high}"
    return f"{name} ≥ {low}" if high == "inf" else f"{low} ≤ {name} ≤ {high}"


def _readable(condition: str, dtype: Dtype) -> str:
    """A condition as mathematics, with figures for MAX, MIN and what is made of them alone."""

    def figure(constant: re.Match[str]) -> str:
        return f"{float(evaluate(parse_over(constant[0], {}, dtype), {})):.3g}"

    text = re.sub(r"\b(np|numpy)\.", "", condition)
    text = re.sub(r"\b(MAX|MIN)\b", figure, _SCALED_LIMIT.sub(figure, text))
    for pattern, replacement in _NOTATION:
        text = re.sub(pattern, replacement, text)
    return text


def _condition(
    settings: RegimeSettings, arguments: Mapping[str, Dtype], dtype: Dtype
) -> tuple[str, str]:
    """A regime's condition and its description. Both are empty if it has none at this dtype."""
    parts = [
        (
            f"{hex_float(low)} <= {name} <= {hex_float(high)}",
            describe_range(name, f"{low:.6g}", f"{high:.6g}"),
        )
        for name, (low, high) in fit_ranges(settings.range or {}, arguments).items()
    ]
    if settings.where is not None:
        if not (where := pick(settings.where, dtype)):
            return "", ""
        if not parse_over(where, arguments, dtype).is_condition:
            raise UsageError(f'"{where}" is not a condition. Compare it, as in "abs(x) < 1".')
        parts.append((where, _readable(where, dtype)))
    return " and ".join(f"({c})" for c, _ in parts), ", ".join(text for _, text in parts)


def _defaults(arguments: Mapping[str, Dtype], dtype: Dtype) -> dict[str, tuple[str, str]]:
    floats = {name: own for name, own in arguments.items() if own.is_float}
    names = " or ".join(arguments) if len(arguments) < 3 else "an argument"

    def below(limit: float) -> str:
        return f"abs(x) < {limit!r}"

    regimes = {
        "inf and NaN": ([f"not isfinite({n})" for n in floats], f"{names} is ±inf or NaN"),
        "zero": ([f"{n} == 0" for n in arguments], f"{names} = ±0"),
        "subnormal": (
            [f"abs({n}) < {hex_float(own.smallest_normal)}" for n, own in floats.items()],
            f"{names} is subnormal",
        ),
        "overflow": (["abs(exact) > MAX"], f"|exact| > {dtype.largest:.2g}"),
        "near overflow": (
            [f"abs(exact) >= {hex_float(dtype.largest / NEAR_OVERFLOW)}"],
            f"|exact| ≥ {dtype.largest / NEAR_OVERFLOW:.2g}",
        ),
        "subnormal result": (
            [f"{hex_float(2.0 ** (dtype.least_exponent - 1))} < abs(exact) < MIN"]
            if dtype.is_float
            else [],
            "exact is subnormal",
        ),
    }
    if len(arguments) == 1:
        start = ""
        for name, end in _SIZES:
            regimes[name] = ([below(end)], f"{start}|x| < {end:g}")
            start = f"{end:g} ≤ "
        regimes["huge"] = (["0 < 1"], f"|x| ≥ {_SIZES[-1][1]:g}")
    else:
        # Past these, the product of two arguments can leave the dtype's range.
        edges = {name: 2.0 ** ((own.max_exponent - 1) // 2) for name, own in floats.items()}
        edge = min(edges.values(), default=1.0)
        regimes["huge"] = (
            [f"abs({n}) >= {hex_float(e)}" for n, e in edges.items()],
            f"an argument ≥ {edge:.2g}",
        )
        regimes["tiny"] = (
            [f"abs({n}) < {hex_float(1 / e)}" for n, e in edges.items()],
            f"an argument < {1 / edge:.2g}",
        )
        regimes["ordinary"] = (["0 < 1"], "the rest")
    return {name: (" or ".join(any_of), text) for name, (any_of, text) in regimes.items() if any_of}


def _plain(name: str) -> str:
    return name.replace("_", " ").lower()


@functools.cache  # Most kernels share these, and parsing them is most of the work of resolving.
def _default_regimes(arguments: tuple[tuple[str, Dtype], ...], dtype: Dtype) -> tuple[Regime, ...]:
    return tuple(
        Regime(name, parse_over(condition, dict(arguments), dtype), text, is_default=True)
        for name, (condition, text) in _defaults(dict(arguments), dtype).items()
    )


def _families() -> tuple[Regime, ...]:
    """A row kernel's default regimes. A row is made in one of them, so they need no condition."""
    always = parse("0 < 1", [])
    return tuple(Regime(name, always, text, is_default=True) for name, text in FAMILIES.items())


def _row(regime: Regime, settings: RegimeSettings) -> RegimeRow:
    amended = dataclasses.replace(regime, reason=settings.reason or "", expect=settings.expect)
    return RegimeRow(amended, settings)


def build_regimes(
    declared: Regimes, arguments: Mapping[str, Dtype], dtype: Dtype, is_row: bool = False
) -> list[RegimeRow]:
    """Every regime in order: the declared ones, and then the defaults.

    A declared regime with no range and no `where` gives its settings to the default of that name.
    """
    defaults = _families() if is_row else _default_regimes(tuple(arguments.items()), dtype)
    default_names = [regime.name for regime in defaults]
    rows: list[RegimeRow] = []
    amended: dict[str, RegimeSettings] = {}
    for name, settings in declared.items():
        with within(f'regime "{name}"'):
            if settings.accept and not settings.reason:
                raise UsageError('accept needs a reason, such as reason = "never reached".')
            if settings.range is not None or settings.where is not None:
                condition, text = _condition(settings, arguments, dtype)
                if condition:
                    where = parse_over(condition, arguments, dtype)
                    if is_row and "exact" in where.variables:
                        raise UsageError("for a row kernel, a condition cannot name `exact`.")
                    rows.append(_row(Regime(name, where, text), settings))
            elif _plain(name) in map(_plain, default_names):
                amended[_plain(name)] = settings
            else:
                hint = suggest(name, default_names)
                raise UsageError(f'it needs "range" or "where", or a default\'s name. {hint}')
    taken = {_plain(row.regime.name) for row in rows}
    for regime in defaults:
        plain = _plain(regime.name)
        name = f"other {regime.name}" if plain in taken else regime.name
        rows.append(
            _row(dataclasses.replace(regime, name=name), amended.get(plain, RegimeSettings()))
        )
    if len(rows) > MAX_REGIMES:
        raise UsageError(
            f"it has {len(rows)} regimes with the defaults; the limit is {MAX_REGIMES}."
        )
    return rows
