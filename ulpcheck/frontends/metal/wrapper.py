"""Writes the __global__ function that calls a Metal kernel."""

from collections.abc import Sequence

from ulpcheck.frontends.metal.buffers import Filling, Form
from ulpcheck.frontends.metal.kernels import KernelFunction, Parameter
from ulpcheck.frontends.metal.to_cuda import to_cuda
from ulpcheck.toolchain.cpp.macros import error_at
from ulpcheck.toolchain.cpp.tokens import spelling

ENTRY = "ulpcheck_metal_kernel"
MOST_THREADS = 1024  # In a threadgroup, on every Apple GPU since the A11.

_HELPERS = "metal::ulpcheck::"
_INDEX, _COUNT = f"{_HELPERS}thread_index()", f"{_HELPERS}thread_count()"


def _in_three_dimensions(template: str) -> str:
    return ", ".join(template.replace("#", axis) for axis in "xyz")


# The values that the GPU supplies, by their attributes.
_SUPPLIED = {
    "thread_position_in_grid": _in_three_dimensions("blockIdx.# * blockDim.# + threadIdx.#"),
    "thread_position_in_threadgroup": _in_three_dimensions("threadIdx.#"),
    "threadgroup_position_in_grid": _in_three_dimensions("blockIdx.#"),
    "threads_per_grid": _in_three_dimensions("gridDim.# * blockDim.#"),
    "threadgroups_per_grid": _in_three_dimensions("gridDim.#"),
    "threads_per_threadgroup": _in_three_dimensions("blockDim.#"),
    "dispatch_threads_per_threadgroup": _in_three_dimensions("blockDim.#"),
    "thread_index_in_threadgroup": _INDEX,
    "thread_index_in_simdgroup": f"{_INDEX} % 32",
    "simdgroup_index_in_threadgroup": f"{_INDEX} / 32",
    "simdgroups_per_threadgroup": f"({_COUNT} + 31) / 32",
    "dispatch_simdgroups_per_threadgroup": f"({_COUNT} + 31) / 32",
    "thread_index_in_quadgroup": f"{_INDEX} % 4",
    "quadgroup_index_in_threadgroup": f"{_INDEX} / 4",
    "quadgroups_per_threadgroup": f"({_COUNT} + 3) / 4",
    "threads_per_simdgroup": "32",
    "thread_execution_width": "32",
}


def _supplied(parameter: Parameter) -> str:
    for name in parameter.attributes.keys() & _SUPPLIED.keys():
        return _SUPPLIED[name]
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
