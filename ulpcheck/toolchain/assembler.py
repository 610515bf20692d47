"""Shows what NVIDIA's assembler makes of each PTX instruction. It needs no GPU."""

import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from ulpcheck.errors import BackendError
from ulpcheck.ptx.sass import REGISTER, MachineCode, MachineInstruction
from ulpcheck.ptx.syntax import Program
from ulpcheck.toolchain.link import to_cubin

_SECONDS = 120
_ROW = re.compile(
    r'//## File "[^"]*", line (?P<line>\d+)'
    r"|/\*[0-9a-f]{4,}\*/\s+(?:@\S+\s+)?(?P<name>[\w.]+)(?P<operands>[^;\n]*);"
)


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


def machine_code(text: str, program: Program, arch: str, fmad: bool) -> MachineCode:
    """The machine instructions for each offset in `text`. Raises BackendError if the tools fail."""
    places = [item.offset for item in program.instructions]
    arch = assembled_for(program, arch)
    # The assembler reports lines, so every instruction gets a line of its own.
    pieces, place_of, line, start = [], {}, 1, 0
    for place in sorted(set(places)):
        pieces.append(text[start:place])
        line += pieces[-1].count("\n") + 1
        place_of[line], start = place, place
    listing = _disassemble(_assemble("\n".join([*pieces, text[start:]]), arch, fmad))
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
