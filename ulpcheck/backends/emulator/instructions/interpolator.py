"""The GPU's quadratic interpolator, on which all of its approximate instructions rest.

The scheme is Oberman and Siu's, "A High-Performance Area-Efficient Multifunction Interpolator"
(ARITH 2005). The rows in h100_tables.csv were fitted to an H100's outputs.
"""

import csv
import functools
from collections.abc import Sequence
from pathlib import Path

from ulpcheck.backends.emulator.ir import Value

LOW_BITS = 10
# tanh's coefficients all end in this many zero bits. Without them, a row fits three words.
TANH_SHIFT = 9


@functools.cache
def _columns(table: str) -> list[list[int]]:
    """c0's high bits; c1 above c0's low bits; c2."""
    with Path(__file__).with_name("h100_tables.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["table"] == table]
    shift = TANH_SHIFT if table == "tanh" else 0
    c0, c1, c2 = ([int(row[name]) >> shift for row in rows] for name in ("c0", "c1", "c2"))
    mixed = [b << LOW_BITS | a % (1 << LOW_BITS) for a, b in zip(c0, c1, strict=True)]
    padding = [0] * (-len(rows) % 64)
    return [column + padding for column in ([a >> LOW_BITS for a in c0], mixed, c2)]


def permute(vectors: Sequence[Value], index: Value) -> Value:
    """Look up words in a table that is held in 2, 4 or 8 AVX-512 registers."""
    if index.lanes == 32:
        low, high = (permute(vectors, index.shuffle(range(at, at + 16))) for at in (0, 16))
        return low.shuffle(range(32), high)
    if len(vectors) == 2:
        name = "llvm.x86.avx512.vpermi2var.d.512"
        return index.like(index.code.call(name, index.type, vectors[0], index, vectors[1]))
    half = len(vectors) // 2
    lower = (index & 16 * half).test("eq", 0)
    return lower.select(permute(vectors[:half], index), permute(vectors[half:], index))


def look_up(name: str, columns: Sequence[list[int]], row: Value) -> list[Value]:
    """Each column's word in this row."""
    code = row.code
    if code.host.avx512 and row.lanes > 1:
        return [
            permute([code.vector(words[i : i + 16], "i32") for i in range(0, len(words), 16)], row)
            for words in columns
        ]
    for index, words in enumerate(columns):
        items = ", ".join(f"i32 {word}" for word in words)
        array = f"{name}.{index}"
        code.shared[array] = f"@{array} = internal constant [{len(words)} x i32] [{items}]"
    # A lane that is not running may hold anything, and must still stay inside the table.
    row = row.frozen() & len(columns[0]) - 1

    def load(row: Value) -> list[Value]:
        return [_load_words(f"{name}.{index}", row) for index in range(len(columns))]

    if row.lanes == 1:
        return load(row)
    # Nearby inputs share a row, and a gather is slow.
    first = row.lane(code.constant(0, "i32"))
    return code.either(~row.test("ne", first).any(), lambda: load(first), lambda: load(row))


def _load_words(array: str, row: Value) -> Value:
    code = row.code
    where = code.pure(f"getelementptr i32, ptr @{array}, {row}", "ptr", row.lanes)
    if row.lanes == 1:
        return row.like(f"load i32, {where}")
    every = code.constant(1, "i1").spread()
    gather = f"llvm.masked.gather.{row.suffix}.{where.suffix}"
    return row.like(code.call(gather, row.type, where, "i32 4", every, row))


def _truncated_square(k: Value) -> Value:
    """k^2 / 2^19 for 17 bits of k, without the partial products that lie below 2^19."""
    top = k >> 9
    total = top * top >> 1
    for bit in range(2, 9):
        total = (k & 1 << bit).test("ne", 0).select(total + (k >> 18 - bit), total)
    return total


def interpolate(table: str, row: Value, k: Value) -> tuple[Value, Value]:
    """c0 + c1 * k + c2 * square(k), as its bits from LOW_BITS up, and those below."""
    base, mixed, c2 = look_up(table, _columns(table), row)
    c1, mask = mixed.sar(LOW_BITS), (1 << LOW_BITS) - 1
    q = _truncated_square(k << 1 if table == "rcp" else k)
    high = base + c1 * (k >> LOW_BITS)
    if table == "tanh":  # its c2 is too large for the whole product to fit a word
        high, q = high + c2 * (q >> LOW_BITS), q & mask
    low = (mixed & mask) + c1 * (k & mask) + c2 * q
    return high + low.sar(LOW_BITS), low & mask
