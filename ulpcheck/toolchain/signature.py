"""What a kernel's parameters are, from their C++ types where known and from what the PTX does."""

import re
from dataclasses import dataclass, replace

from ulpcheck.ptx import outline
from ulpcheck.ptx.parameters import Kind, Parameter, infer_parameters
from ulpcheck.ptx.tokens import comments, scan
from ulpcheck.toolchain.nvrtc import Module
from ulpcheck.toolchain.ptx_validity import read_ptx

PROBE = "ulpcheck_probe"  # The kernel that takes an entry's address.

_CPP_FLOATS = {("f", 2): "f16", ("g", 2): "bf16", ("f", 4): "f32", ("f", 8): "f64"}
_CPP_FLOATS |= {("f", 1): "e4m3", ("g", 1): "e5m2"}
_NOTE = "// ulpcheck_parameter "
_PROBE_VARIABLE = re.compile(r"^\.global .* _ZN14ulpcheck_types.*\n", re.MULTILINE)


@dataclass(frozen=True)
class EntrySignature:
    parameters: tuple[Parameter, ...]
    required_block: tuple[int, ...]


def read_probe(ptx: str, probe: str) -> tuple[set[str], tuple[int, ...]]:
    """The entries whose address `probe` takes, and the codes that signature.cuh notes in it."""
    spans = dict(outline.entries(ptx))
    start, end = spans.pop(probe, (0, 0))
    body = ptx[start:end]
    notes = (comment[0] for comment in comments(body) if comment[0].startswith(_NOTE))
    codes = tuple(int(note.removeprefix(_NOTE)) for note in notes)
    return {token[0] for token in scan(body) if token[0] in spans}, codes


def with_probe_variables(shared: str, own: str) -> str:
    """`shared`, with the variables that an entry's own probe leaves in place of the shared one's.

    NVRTC writes a variable for each constant of signature.cuh. No code reads them, but the code
    hash in a baseline covers them. The shared probe leaves one that is its own, after the rest.
    """
    found = list(_PROBE_VARIABLE.finditer(shared))
    if not found:
        return shared
    common = {match[0] for match in found[:-1]}
    added = "".join(line for line in _PROBE_VARIABLE.findall(own) if line not in common)
    return shared[: found[-1].start()] + added + shared[found[-1].end() :]


def _with_cpp_type(parameter: Parameter, code: int) -> Parameter:
    """Correct what the PTX suggests by the type that signature.cuh has put in three bytes."""
    passed, letter, size = chr(code >> 16), chr(code >> 8 & 255), code & 255
    dtype = _CPP_FLOATS.get((letter, size), "")
    if passed != "v":
        points_to = "i32" if (letter, size) == ("i", 4) else dtype
        return replace(parameter, kind=Kind.POINTER, dtype=points_to, is_const=passed == "c")
    if dtype:
        return replace(parameter, kind=Kind.FLOAT, dtype=dtype)
    return replace(parameter, kind=Kind.STRUCT if letter == "?" else Kind.INTEGER, dtype="")


def read_signature(module: Module) -> EntrySignature:
    routine = read_ptx(module.ptx).entries[module.entry]
    parameters = infer_parameters(routine)
    if len(module.parameter_codes) == len(parameters):
        parameters = list(map(_with_cpp_type, parameters, module.parameter_codes))
    if len(module.parameter_names) == len(parameters):
        named = zip(parameters, module.parameter_names, strict=True)
        parameters = [replace(parameter, name=name) for parameter, name in named]
    return EntrySignature(tuple(parameters), routine.reqntid)
