"""The fixed sample of rows: every pattern at every length, over its sizes and details."""

import hashlib
import math
from collections.abc import Iterator

from ulpcheck.auditor.rows.making import LARGEST_SIZE, RowMaker
from ulpcheck.auditor.rows.patterns import PATTERNS, Detail
from ulpcheck.model.recipe import MOST_SEEDS, Recipe
from ulpcheck.model.result import Plan
from ulpcheck.model.rows import RowLayout

ELEMENTS = 3 << 18  # In the default sample.
_MOST_ROWS = 3000  # Likewise.

# Steps of this share of a range cover it evenly, in two dimensions at once (the R2 sequence).
_ONE = 1 << 32
_SIZE_STEP, _DETAIL_STEP = 3242174889, 2447445414

# A longer row may get each pattern only at size 1, so these sizes and details are added.
_LONGEST_WELL_SAMPLED = 4096
_ESSENTIAL = (
    ("ordinary", -10, 0),  # An epsilon matters.
    ("ordinary", 4, 0),  # A few exponentials outweigh the rest.
    ("positive", LARGEST_SIZE, 0),
    ("offset-above", 10, 14),
    ("offset-below", LARGEST_SIZE, 4),
)


def _shares(layout: RowLayout) -> dict[int, float]:
    """Each length's share of the rows. A longer row costs more, and tries more results."""
    weights = {cols: 1 / math.sqrt(cols) for cols in layout.cols}
    return {cols: weight / math.fsum(weights.values()) for cols, weight in weights.items()}


def default_rows(layout: RowLayout) -> int:
    mean_length = math.fsum(cols * share for cols, share in _shares(layout).items())
    return max(min(int(ELEMENTS / mean_length), _MOST_ROWS), 1)


def _size(allowed: range, turn: int, start: int) -> int:
    """The size nearest to 1, then the two ends, and then all the others."""
    first = (min(allowed, key=abs), allowed[-1], allowed[0])
    if turn < len(first):
        return first[turn]
    return allowed[(start + turn * _SIZE_STEP) % _ONE * len(allowed) // _ONE]


def _detail(kind: Detail, allowed: range, turn: int, start: int) -> int:
    place = (start + turn * _DETAIL_STEP) % _ONE
    if kind is Detail.RATIO:
        return allowed[place * len(allowed) // _ONE]
    # A count or a position lies near either end as often as in between.
    if turn < 2:
        return allowed[turn - 1]
    distance = (place * len(allowed) // _ONE) >> (turn // 2 % 3 * 3)
    return allowed[distance if turn % 2 else -1 - distance]


def _rows_of_length(maker: RowMaker, cols: int, count: int, seed: int) -> Iterator[Recipe]:
    """About `count` rows. Every pattern has at least one."""
    patterns = [
        name for name in maker.patterns if PATTERNS[name].is_sampled and maker.details(name, cols)
    ]
    total = sum(PATTERNS[name].weight for name in patterns)
    for name in patterns:
        pattern, allowed = PATTERNS[name], maker.details(name, cols)
        hashed = hashlib.sha256(f"{name} {cols} {seed}".encode()).digest()
        for_size, for_detail, first_seed = (int.from_bytes(hashed[i : i + 4]) for i in (0, 4, 8))
        for turn in range(max(count * pattern.weight // total, 1)):
            size = _size(maker.sizes, turn, for_size)
            detail = _detail(pattern.detail, allowed, turn, for_detail)
            own_seed = (first_seed % 10_000 + seed * 10_000 + turn) % MOST_SEEDS
            yield maker.without_drift(Recipe(name, cols, size, detail, own_seed))
    for name, size, detail in _ESSENTIAL if cols > _LONGEST_WELL_SAMPLED else ():
        if recipe := maker.fitted(Recipe(name, cols, size, detail, seed % MOST_SEEDS)):
            yield recipe


def fixed_rows(maker: RowMaker, samples: int, seed: int) -> Iterator[Recipe]:
    """The recipes of a sample of about `samples` rows, the shortest rows first."""
    for cols, share in _shares(maker.layout).items():
        yield from _rows_of_length(maker, cols, int(samples * share), seed)


def plan_rows(maker: RowMaker) -> Plan:
    """The plan of a kernel's fixed sample."""
    kernel, layout = maker.kernel, maker.layout
    samples, seed = kernel.coverage.samples or default_rows(layout), kernel.coverage.seed
    # Baselines store this hash. It covers some rows' bits, so a change to a pattern changes it.
    hashed = hashlib.sha256(repr((samples, layout.cols)).encode())
    probe = maker.make(list(_rows_of_length(maker, 33, 128, seed)))
    hashed.update(b"".join(bits.tobytes() for bits in probe.args))
    return Plan("sample", samples, f"{seed}-{hashed.hexdigest()[:12]}")
