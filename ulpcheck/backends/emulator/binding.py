"""Lays out the records and the memory that translated code needs for one launch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpcheck.backends.device import Launch, Struct
from ulpcheck.backends.emulator.blocks import record as block
from ulpcheck.backends.emulator.blocks.hazards import Conditions
from ulpcheck.backends.emulator.blocks.record import Hazard, Word
from ulpcheck.backends.emulator.build import Translation
from ulpcheck.backends.emulator.native import LoadedCode
from ulpcheck.ptx import layout
from ulpcheck.ptx.layout import Field

_CACHE_LINE = 64
_SPARE_BYTES = 256  # a small table is read as whole vectors


def aligned_zeros(size: int, alignment: int = _CACHE_LINE) -> NDArray[np.uint8]:
    """Bytes that start a cache line, so that no vector straddles two."""
    memory = np.zeros(size + alignment + _SPARE_BYTES, np.uint8)
    start = -memory.ctypes.data % alignment
    return memory[start : start + size]


@dataclass(frozen=True)
class BoundLaunch:
    """A launch that is ready to run."""

    record: NDArray[np.uint64]
    writable: list[NDArray[Any]]  # The arrays that it may change.
    noted: NDArray[np.int64]  # The hazards that it meets: a row for each site.
    held: tuple[object, ...]  # The memory and code that the record points to.


def bind(
    launch: Launch,
    built: Translation,
    code: LoadedCode,
    lanes: int,
    variables: Sequence[NDArray[Any]],
    conditions: Conditions,
) -> BoundLaunch:
    count = layout.region_count(len(variables), len(built.parameters))
    start = Field.REGIONS + count * layout.REGION_WORDS
    size = sum(built.parameters[-1]) if built.parameters else 0
    record = np.zeros(start + size // 8 + 1, np.uint64)
    parameters = record[start:].view(np.uint8)[:size]
    regions: dict[int, NDArray[Any]] = {layout.PARAMETER_REGION: parameters}
    regions |= enumerate(variables, layout.FIRST_VARIABLE_REGION)
    first = layout.FIRST_VARIABLE_REGION + len(variables)
    known: dict[tuple[int, int], int] = {}
    for region, (value, (offset, length)) in enumerate(
        zip(launch.args, built.parameters, strict=True), first
    ):
        if isinstance(value, np.ndarray):
            regions[region] = value
            # An array that is passed twice has one address, since kernels compare pointers.
            region = known.setdefault((value.ctypes.data, value.nbytes), region)
            value = np.uint64(region << layout.REGION_SHIFT)
        elif isinstance(value, Struct):
            regions[region], value = value.memory, value.at(region << layout.REGION_SHIFT)
        parameters.data[offset : offset + length] = value.tobytes()
    parameters.flags.writeable = False
    writable = [array for array in regions.values() if array.flags.writeable]
    threads = math.prod(launch.block_sizes)
    record[Field.CODE] = code.address
    record[Field.GRID], record[Field.BLOCK] = math.prod(launch.grid_sizes), threads
    record[Field.STEP_LIMIT] = layout.step_limit(max(array.nbytes for array in regions.values()))
    noted = np.zeros((len(built.site_lines), len(Hazard)), np.int64)
    held: list[object] = [code, regions]
    if built.runs_blocks:
        lanes = threads + -threads % block.WARP_SIZE
        shared = regions[layout.SHARED_REGION] = aligned_zeros(
            built.shared_bytes + launch.shared_bytes
        )
        words, arrays = _block_record(launch, built, shared.size, noted, conditions)
        record[Field.BLOCK_RECORD] = words.ctypes.data
        held += [words, arrays]
    for region, array in regions.items():
        row = Field.REGIONS + region * layout.REGION_WORDS
        may_write = array.nbytes if array.flags.writeable else 0
        record[row : row + 3] = array.ctypes.data, array.nbytes, may_write
    local = aligned_zeros(built.local_bytes * lanes)
    record[Field.REGIONS + layout.LOCAL_REGION * layout.REGION_WORDS] = local.ctypes.data
    return BoundLaunch(record, writable, noted, (*held, local))


def _block_record(
    launch: Launch,
    built: Translation,
    shared_bytes: int,
    noted: NDArray[np.int64],
    conditions: Conditions,
) -> tuple[NDArray[np.uint64], object]:
    """The block record, and the arrays that it points to."""
    x, y, z = launch.block_sizes
    warps = -(-x * y * z // block.WARP_SIZE)
    numbers = np.arange(warps * block.WARP_SIZE).reshape(warps, block.WARP_SIZE)
    threads = aligned_zeros(3 * numbers.size * 4, block.ALIGNMENT).view(np.int32)
    threads[:] = np.stack([numbers % x, numbers // x % y, numbers // (x * y)], axis=1).ravel()
    pieces = shared_bytes // built.piece_bytes + 1
    arrays: dict[Word, NDArray[Any]] = {
        Word.THREADS: threads,
        Word.FRAMES: aligned_zeros(warps * built.frame_bytes, block.ALIGNMENT),
        Word.SHADOW: np.zeros(pieces * block.SHADOW_WORDS, np.uint64),
        Word.HAZARDS: noted,
    }
    words = aligned_zeros(8 * block.RECORD_WORDS, block.ALIGNMENT).view(np.uint64)
    for word, array in arrays.items():
        words[word] = array.ctypes.data
    words[Word.GRID : Word.GRID + 3] = launch.grid_sizes
    words[Word.BLOCK : Word.BLOCK + 3] = launch.block_sizes
    words[Word.DYNAMIC_BYTES], words[Word.FILL] = launch.shared_bytes, conditions.fill
    words[Word.REVERSED], words[Word.ROTATED] = conditions.reversed, conditions.rotated
    words.view(np.int64)[Word.PROBED] = -1 if conditions.probed is None else conditions.probed
    return words, arrays
