"""Writes the __global__ function that calls a Metal kernel."""

from collections.abc import Sequence

from ulpcheck.frontends.metal.attributes import SUPPLIED
from ulpcheck.frontends.metal.buffers import Filling, Form
from ulpcheck.frontends.metal.kernels import KernelFunction, Parameter
from ulpcheck.frontends.metal.to_cuda import to_cuda
from ulpcheck.toolchain.cpp.macros import error_at
from ulpcheck.toolchain.cpp.tokens import spelling

ENTRY = "ulpcheck_metal_kernel"
MOST_THREADS = 1024  # In a threadgroup, on every Apple GPU since the A11.

_HELPERS = "metal::ulpcheck::"


def _supplied(parameter: Parameter) -> str:
    for name in parameter.attributes.keys() & SUPPLIED.keys():
        return SUPPLIED[name]
    raise error_at(
        parameter.name,
        f"ulpcheck cannot pass {parameter.name.text}. A kernel's parameters may be buffers, "
        "threadgroup memory, and the positions and sizes of threads.",
    )


def wrapper(name: str, function: KernelFunction, fillings: Sequence[Filling]) -> str:
    """A __global__ function `name`, which has one parameter for each buffer."""
    instance = spelling(to_cuda(function.instance))

    def type_of(parameter: Parameter) -> str:
        return f"{_HELPERS}ParameterOf<{parameter.position}, decltype({instance})>::type"

    declared, passed = [], {}
    for each in fillings:
        own, variable = type_of(each.buffer), f"ulpcheck_{each.buffer.position}"
        types = {
            Form.ARRAY: f"Array<{own}>",
            Form.VALUE: f"Value<{own}>",
            Form.BYTES: f"Bytes<{own}, {each.size}, {each.count}>",
        }
        declared.append(f"{_HELPERS}{types[each.form]} {variable}")
        address = variable if each.form is Form.ARRAY else f"&{variable}"
        passed[each.buffer.position] = f"buffer<{own}>({address})"
    shared = [each for each in function.parameters if each.space == "threadgroup"]
    for index, memory in enumerate(shared):
        passed[memory.position] = f"threadgroup_buffer<{type_of(memory)}, {index}, {len(shared)}>()"
    for other in function.parameters:
        if other.position not in passed:
            passed[other.position] = f"dimensions<{type_of(other)}>({_supplied(other)})"
    arguments = ", ".join(_HELPERS + passed[position] for position in sorted(passed))
    most = spelling(to_cuda(function.most_threads)) or MOST_THREADS
    return (
        f'extern "C" __global__ void __launch_bounds__(metal::min({most}, {MOST_THREADS}))\n'
        f"{name}({', '.join(declared)}) {{ {instance}({arguments}); }}\n"
    )
