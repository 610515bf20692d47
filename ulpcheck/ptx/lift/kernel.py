"""The formula of an elementwise kernel: what its first thread stores in the output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.formula import Formula, NoFormula
from ulpcheck.model.location import Location
from ulpcheck.ptx.lift.memory import Initial, Memory, constant
from ulpcheck.ptx.lift.steps import Steps
from ulpcheck.ptx.lift.thread import Lines, Thread
from ulpcheck.ptx.lift.values import Value, join, part
from ulpcheck.ptx.syntax import Program

_WARP = 32


@dataclass(frozen=True)
class ArrayParameter:
    holds: str = ""  # The argument whose elements it starts with, if any.
    is_output: bool = False


@dataclass(frozen=True)
class Invocation:
    """A launch of one entry, with each parameter's array or bytes."""

    entry: str
    parameters: Sequence[ArrayParameter | bytes]
    arguments: Mapping[str, Dtype]
    result: Dtype
    grid: int = 1
    block: int = 1


def _elements(steps: Steps, name: str, dtype: Dtype) -> Initial:
    size = dtype.storage_bits // 8

    def read(offset: int, length: int) -> Value:
        indices = range(offset // size, -(-(offset + length) // size))
        whole = join([(steps.variable(name, dtype.name, at), size) for at in indices])
        return part(whole, offset % size, length)

    return read


def _special_registers(invocation: Invocation) -> dict[str, int]:
    found = {f"%{name}.{axis}": 0 for name in ("tid", "ctaid") for axis in "xyz"}
    found |= {f"%{name}.{axis}": 1 for name in ("ntid", "nctaid") for axis in "yz"}
    sizes = {"%ntid.x": invocation.block, "%nctaid.x": invocation.grid}
    return found | sizes | {"%laneid": 0, "WARP_SZ": _WARP}


def lift(program: Program, invocation: Invocation, lines: Lines) -> Formula:
    """The formula of one entry of a debug build, or NoFormula."""
    thread = Thread(program, _special_registers(invocation), lines)
    steps, memory, arrays = thread.steps, Memory(), {}
    addresses, output = [], 0
    for parameter in invocation.parameters:
        if isinstance(parameter, bytes):
            addresses.append(memory.allocate(constant(int.from_bytes(parameter, "little"))))
            continue
        if parameter not in arrays:
            name = parameter.holds
            initial = _elements(steps, name, invocation.arguments[name]) if name else None
            arrays[parameter] = memory.allocate(initial)
        output = arrays[parameter] if parameter.is_output else output
        addresses.append(memory.allocate(constant(arrays[parameter])))
    try:
        after = thread.run(program.entries[invocation.entry], addresses, memory)
        written = after.written(output) if after else []
        if not (after and written):
            raise NoFormula("stores no result in its first thread")
        size = invocation.result.storage_bits // 8
        element = written[0] // size
        stored = after.load(output + element * size, size, Location())
        result = steps.step(stored, invocation.result.name)
    except RecursionError:
        raise steps.refusal("has too many branches within each other") from None
    formula = Formula(tuple(steps.found)).part(result)
    if any(step.op == "variable" and step.value != element for step in formula.steps):
        raise NoFormula("computes a result from other elements than its own")
    return Formula(
        tuple(replace(own, value=0.0) if own.op == "variable" else own for own in formula.steps)
    )
