"""Shows what NVIDIA's assembler makes of each PTX instruction. It needs no GPU."""

import itertools
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ulpcheck.errors import BackendError, UlpcheckError
from ulpcheck.ptx.contraction import needs_machine_code
from ulpcheck.ptx.flatten import flatten
from ulpcheck.ptx.sass import REGISTER, MachineCode, MachineInstruction
from ulpcheck.ptx.syntax import Program
from ulpcheck.toolchain import cache
from ulpcheck.toolchain.link import to_cubin
from ulpcheck.toolchain.nvrtc import toolkit
from ulpcheck.toolchain.ptx_validity import read_ptx

_SECONDS = 120
_ROW = re.compile(
    r'//## File "[^"]*", line (?P<line>\d+)'
    r"|/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?(?P<name>[\w.]+)(?P<operands>[^;\n]*);"
)
_APART = "_ulpcheck_part"
_HEADER = re.compile(r"^\.(version|target|address_size)\b.*", re.MULTILINE)
_SECTION = re.compile(r"^\s*\.section\s", re.MULTILINE)
_PRODUCT = re.compile(r"\bmul\.[\w.]*f\d")  # Nearly all that the assembler rewrites has one.
_NOT_JOINED = re.compile(r"\.(extern|file|section|shared)\b")


def assembled_for(program: Program, arch: str) -> str:
    """`arch` if a GPU of that kind can run the PTX, and otherwise the PTX's own target."""
    own, wanted = (re.search(r"_(\d+)([af]?)", name) for name in (program.target, arch))
    if not own or not wanted:
        return arch
    generation, variant = int(own[1]), own[2]
    same_family = variant == "f" and generation // 10 == int(wanted[1]) // 10
    # PTX runs on later GPUs too. That for sm_90a runs on no other, and for sm_100f on its family.
    if generation > int(wanted[1]) or (variant and not same_family):
        return f"sm_{generation}{variant}"
    return f"sm_{wanted[1]}{wanted[2] or variant}"


def _one_to_a_line(text: str, program: Program) -> tuple[str, dict[int, int]]:
    """The text with a line for each instruction, and the offset in `text` of each such line.

    The assembler reports only lines.
    """
    pieces, place_of, line, start = [], {}, 1, 0
    for place in sorted({item.offset for item in program.instructions}):
        pieces.append(text[start:place])
        line += pieces[-1].count("\n") + 1
        place_of[line], start = place, place
    return "\n".join([*pieces, text[start:]]), place_of


def _listing_key(text: str, arch: str, fmad: bool) -> str:
    return cache.key("listing", text, arch, fmad, toolkit())


def _apart(text: str, number: int) -> str:
    """A module's text without its header, and with names that no other module has."""
    program = read_ptx(text)
    names = "|".join(map(re.escape, [*program.entries, *program.functions, *program.variables]))
    renamed = re.sub(rf"(?<![\w$%.])({names})(?![\w$])", rf"\1{_APART}{number}_", text)
    return _HEADER.sub("", renamed)


def _needs_listing(program: Program, arch: str) -> bool:
    try:
        kernels = (flatten(program, entry) for entry in program.entries)
        return assembled_for(program, arch) == arch and any(map(needs_machine_code, kernels))
    except UlpcheckError:  # Loading it says why.
        return False


def list_together(texts: Iterable[str], arch: str, fmad: bool) -> None:
    """Prepare `machine_code` for many of NVRTC's modules, with one run of the disassembler.

    It takes far longer to start than to list a kernel. The modules that do not need it, or
    that cannot be joined, are left to be listed alone.
    """
    wanted = {}
    for text in dict.fromkeys(texts):
        if _PRODUCT.search(text) and not _NOT_JOINED.search(text):
            key = _listing_key(text, arch, fmad)
            if cache.read(key) is None and _needs_listing(program := read_ptx(text), arch):
                wanted[key] = _one_to_a_line(text, program)[0]
    if len(wanted) < 2:
        return
    header = "".join(f"{line[0]}\n" for line in _HEADER.finditer(next(iter(wanted.values()))))
    parts = [header, *(f"{_apart(text, n)}\n" for n, text in enumerate(wanted.values()))]
    starts = list(itertools.accumulate(part.count("\n") for part in parts))
    sections: list[list[str]] = [[] for _ in wanted]
    for section in _SECTION.split(_disassemble(_assemble("".join(parts), arch, fmad))):
        if owner := re.search(rf"{_APART}(\d+)_", section.partition("\n")[0]):
            sections[int(owner[1])].append(section)
    for key, start, own in zip(wanted, starts, sections, strict=False):
        rows = (
            f'//## File "", line {int(row["line"]) - start}' if row["line"] else row[0]
            for row in _ROW.finditer("".join(own))
        )
        if listing := "\n".join(rows):
            cache.write(key, listing.encode())


def machine_code(text: str, program: Program, arch: str, fmad: bool) -> MachineCode:
    """The machine instructions for each offset in `text`. Raises BackendError if the tools fail."""
    arch = assembled_for(program, arch)
    spread, place_of = _one_to_a_line(text, program)
    stored = cache.read(_listing_key(text, arch, fmad))
    listing = stored.decode() if stored else _disassemble(_assemble(spread, arch, fmad))
    found: MachineCode = defaultdict(list)
    writers: dict[str, MachineInstruction] = {}
    place = -1
    for row in _ROW.finditer(listing):
        if row["line"]:
            place = place_of.get(int(row["line"]), -1)
            continue
        opcode, *modifiers = row["name"].split(".")
        operands = tuple(item.strip() for item in row["operands"].split(","))
        registers = [next(iter(REGISTER.findall(item)), "") for item in operands]
        origins = tuple(writers.get(register) for register in registers)
        found[place].append(MachineInstruction(opcode, tuple(modifiers), operands, place, origins))
        if registers[0] and registers[0] == operands[0]:
            writers[registers[0]] = found[place][-1]
    return found


def _assemble(text: str, arch: str, fmad: bool) -> bytes:
    options = [f"-arch={arch}", "-lineinfo"]
    if not fmad:
        options.append("-Xptxas=--fmad=false")
    source = text.lstrip("\ufeff").encode() + b"\0"
    options.append("-no-cache")  # With a driver present it has one, as NVRTC does.
    return to_cubin("PTX", [source], options, f"could not assemble it for {arch}")


def _disassemble(cubin: bytes) -> str:
    from cuda.pathfinder import find_nvidia_binary_utility

    program = find_nvidia_binary_utility("nvdisasm") or shutil.which("nvdisasm")
    if not program:
        raise BackendError("nvdisasm is missing; run: pip install nvidia-cuda-nvdisasm")
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "kernel.cubin"
            path.write_bytes(cubin)
            command = [program, "--print-code", "--print-line-info-ptx", "--no-dataflow", str(path)]
            done = subprocess.run(command, capture_output=True, check=True, timeout=_SECONDS)
    except (OSError, subprocess.SubprocessError) as error:
        raise BackendError(f"nvdisasm failed: {error}") from error
    return done.stdout.decode(errors="replace")
