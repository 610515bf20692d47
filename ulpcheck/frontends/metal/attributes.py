"""Reads attributes such as [[buffer(0)]] among tokens, and lists those that the GPU supplies."""

from dataclasses import dataclass

from ulpcheck.toolchain.cpp.brackets import Brackets

_INDEX, _COUNT = "metal::ulpcheck::thread_index()", "metal::ulpcheck::thread_count()"


def _in_three_dimensions(template: str) -> str:
    return ", ".join(template.replace("#", axis) for axis in "xyz")


# The values that the GPU supplies, as CUDA, by their attributes.
SUPPLIED = {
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


@dataclass(frozen=True)
class Attribute:
    group: range  # From [[ to ]]. One group may hold several attributes.
    argument: range  # Between its parentheses.


def opens_attributes(code: Brackets, at: int) -> bool:
    return code.words[at] == code.words[at + 1] == "["


def attributes_in(code: Brackets, span: range) -> dict[str, Attribute]:
    """The attributes of a declaration or a parameter, by name."""
    found = {}
    for at in code.outer(span):
        if opens_attributes(code, at):
            group = range(at, code.after(at))
            for item in code.items(range(at + 2, group.stop - 2)):
                found[code.words[item.start]] = Attribute(group, item[2:-1])
    return found
