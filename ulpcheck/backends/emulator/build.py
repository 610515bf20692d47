"""From PTX to machine code, through the cache."""

import functools
import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ulpcheck.backends.emulator import native
from ulpcheck.backends.emulator.host import Host
from ulpcheck.backends.emulator.miscompiles import compile_soundly
from ulpcheck.errors import BackendError, UsageError, suggest
from ulpcheck.toolchain import assembled, assembler_flags, cache
from ulpcheck.toolchain.nvrtc import Module, toolkit
from ulpcheck.toolchain.ptx_validity import blaming_only_invalid, read_ptx

MAX_BLOCK = 1024
_PACKAGE = Path(__file__).parents[2]
_SOURCE_FOLDERS = ("backends/emulator", "ptx", "toolchain", "model", "floats")


@dataclass(frozen=True)
class Translation:
    """An entry's machine code, and all that a launch needs to know of it."""

    machine_code: bytes
    parameters: list[tuple[int, int]]  # offset and size
    variables: list[tuple[str, int, bool]]  # first bytes in hex, size, whether writable
    local_bytes: int
    max_block: int
    required_block: list[int]
    warnings: list[str]
    shared_bytes: int  # The static ones.
    # The rest describes code that runs whole blocks.
    runs_blocks: bool = False
    frame_bytes: int = 0  # What a warp keeps while it waits.
    piece_bytes: int = 0
    site_lines: Sequence[int] = ()  # The line of PTX at each site where it can note a hazard.


@dataclass(frozen=True)
class Variant:
    """The launches that one translation of an entry can run."""

    ragged: bool = False  # A block's size in x need not be a multiple of the lanes.
    whole_warps: bool = False  # A vector is a warp. That runs quicker, and compiles slower.
    whole_blocks: bool = False  # Any dimensions. Threads that work together always get this.


def source_files(package: Path = _PACKAGE) -> list[Path]:
    """Every file of ulpcheck that the machine code may depend on."""
    found = [path for folder in _SOURCE_FOLDERS for path in (package / folder).rglob("*")]
    found.append(package / "errors.py")
    return sorted(path for path in found if path.is_file() and path.suffix != ".pyc")


@functools.cache
def _translator_version() -> str:
    import llvmlite

    digest = hashlib.sha256(b"\0".join(path.read_bytes() for path in source_files()))
    return cache.key(digest.hexdigest(), llvmlite.__version__, toolkit())


def build(module: Module, entry: str, arch: str, host: Host, variant: Variant) -> Translation:
    what = (
        module.ptx,
        module.assembler_options,
        module.null_parameters,
        entry,
        arch,
        host,
        variant,
    )
    name = cache.key(what, _translator_version())
    if (stored := cache.read(name)) is None:
        with blaming_only_invalid(module.ptx, "Run this kernel with --backend cuda."):
            stored, lasting = _build(module, entry, arch, host, variant)
        if lasting:
            cache.write(name, stored)
    facts, _, machine_code = stored.partition(b"\0")
    return Translation(machine_code, **json.loads(facts))


def _build(
    module: Module, entry: str, arch: str, host: Host, variant: Variant
) -> tuple[bytes, bool]:
    """The cache entry, and whether to keep it: not if a tool failed, which may be mended."""
    from ulpcheck.backends.emulator.blocks.schedule import translate_blocks
    from ulpcheck.backends.emulator.translate import translate
    from ulpcheck.ptx.contraction import match_assembler
    from ulpcheck.ptx.cooperation import needs_block
    from ulpcheck.ptx.flatten import flatten
    from ulpcheck.ptx.fusion import fusible_pair_sums
    from ulpcheck.ptx.null_branches import take_null_branches
    from ulpcheck.toolchain.assembler import assembled_for, machine_code

    program = read_ptx(module.ptx)
    if entry not in program.entries:
        advice = suggest(entry, program.entries) if program.entries else "It has none at all."
        raise UsageError(f'The PTX has no entry "{entry}". {advice}')
    routine, kernel = program.entries[entry], flatten(program, entry)
    fmad, lasting = assembled.allows_fusion(module), True
    try:
        doubts = match_assembler(kernel, lambda: machine_code(module.ptx, program, arch, fmad))
    except BackendError as error:
        doubts, lasting = [f"what the assembler makes of it could not be checked ({error})"], False
    if sums := fusible_pair_sums(kernel):
        first = sums[0]
        doubts.append(
            f"the assembler may fuse a product into {first.name} at PTX line {first.line}"
        )
    if not assembler_flags.optimises_fully(module.assembler_options):
        doubts.append("the emulator models fully optimised code, and this build is not")
    if not arch.startswith("sm_90"):
        doubts.append(f"the emulator models sm_90, not {arch}")
    elif not (target := assembled_for(program, arch)).startswith("sm_90"):
        doubts.append(f"the emulator models sm_90, which cannot run this PTX for {target}")
    facts: dict[str, Any] = {
        "parameters": kernel.parameters,
        "variables": [(start.hex(), *rest) for start, *rest in kernel.variables],
        "local_bytes": kernel.local_bytes,
        "max_block": min(math.prod(routine.reqntid or routine.maxntid or [MAX_BLOCK]), MAX_BLOCK),
        "required_block": routine.reqntid,
        "shared_bytes": kernel.shared_bytes,
        "warnings": [f"This kernel may differ from the hardware: {doubt}." for doubt in doubts],
    }
    runs_blocks = variant.whole_blocks or any(map(needs_block, kernel.instructions))
    take_null_branches(kernel, module.null_parameters)

    def write_ir(target: Host) -> str:
        if not runs_blocks:
            target = replace(target, whole_warps=variant.whole_warps)
            return translate(kernel, target, variant.ragged)
        ir, frame_bytes, survey = translate_blocks(kernel, target, variant.ragged)
        facts.update(runs_blocks=True, frame_bytes=frame_bytes, piece_bytes=survey.piece_bytes)
        facts.update(site_lines=list(survey.sites))
        return ir

    compiled = compile_soundly(write_ir, host)
    return json.dumps(facts).encode() + b"\0" + compiled, lasting


def build_driver(host: Host) -> bytes:
    def make() -> bytes:
        from ulpcheck.backends.emulator.translate import driver

        return native.compile_object(driver(host), host)

    return cache.cached(cache.key("driver", host, _translator_version()), make)
