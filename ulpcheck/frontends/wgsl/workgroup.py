"""An entry's workgroup: its size, and its memory."""

import re

from ulpcheck.backends.shader import Sizes
from ulpcheck.backends.webgpu import Adapter
from ulpcheck.frontends.wgsl.declarations import (
    Declaration,
    closing,
    reached_from,
    split_attributes,
    split_list,
)
from ulpcheck.frontends.wgsl.layout import Layout, Types

_THREAD = "local_invocation_index"


def _variables(entry: Declaration, types: Types) -> dict[str, Layout]:
    reached = reached_from(entry.name, types.declarations)
    return {own.name: types.layout(own.type) for own in reached if "workgroup" in own.qualifiers}


def check_written_size(entry: Declaration, adapter: Adapter) -> None:
    """Check a size of plain numbers before compiling, where wgpu would not give the limit."""
    written = entry.attributes.get("workgroup_size", "")
    if re.fullmatch(r"\s*\d+[iu]?\s*(,\s*\d+[iu]?\s*)*", written):
        x, y, z = [*map(int, re.findall(r"\d+", written)), 1, 1][:3]
        adapter.check_workgroup((x, y, z))


def checked_size(entry: Declaration, types: Types, adapter: Adapter) -> Sizes:
    """The workgroup's size, once that and its memory are known to fit the adapter."""
    x, y, z = [*map(types.evaluate, split_list(entry.attributes["workgroup_size"])), 1, 1][:3]
    # WebGPU counts each variable up to a multiple of 16 bytes.
    memory = sum(-(-layout.size // 16) * 16 for layout in _variables(entry, types).values())
    adapter.check_workgroup((x, y, z), memory)
    return x, y, z


def _clearing(place: str, layout: Layout, depth: int = 0) -> str:
    """Statements that set a variable, or a part of one, to zero."""
    if layout.is_atomic:
        return f"atomicStore(&{place}, 0);"
    if layout.scalar:
        return f"{place} = {layout.scalar}();"
    if layout.element:
        i = f"ulpcheck_{depth}"
        body = _clearing(f"{place}[{i}]", layout.element, depth + 1)
        return f"for (var {i} = 0u; {i} < {layout.count}u; {i}++) {{ {body} }}"
    return " ".join(_clearing(f"{place}.{own.name}", own.layout, depth) for own in layout.members)


def _thread_number(items: str, types: Types) -> str | None:
    """The expression for the thread's number, if these parameters or members have it."""
    for item in split_list(items, has_types=True):
        attributes, rest = split_attributes(item)
        name, _, written = (part.strip() for part in rest.partition(":"))
        if _THREAD in attributes.get("builtin", ""):
            return name
        struct = types.declarations.get(written)
        if struct and (member := _thread_number(struct.rest.strip()[1:-1], types)):
            return f"{name}.{member}"
    return None


def clearing_memory(text: str, entry: Declaration, types: Types) -> str:
    """The module's text, in which the entry first sets its workgroup memory to zero.

    WGSL promises that and browsers do it, but the library under the wgpu package does not.
    """
    variables = _variables(entry, types)
    if not variables:
        return text
    (opening,) = (found.end() - 1 for found in re.finditer(rf"\bfn\s+{entry.name}\s*\(", text))
    end = closing(text, opening)
    body = text.index("{", end) + 1
    thread = _thread_number(text[opening + 1 : end], types)
    added = "" if thread else f"@builtin({_THREAD}) ulpcheck_thread: u32, "
    start = f"if ({thread or 'ulpcheck_thread'} == 0u) {{ ulpcheck_clear(); }} workgroupBarrier();"
    statements = " ".join(_clearing(name, layout) for name, layout in variables.items())
    edited = [text[: opening + 1], added, text[opening + 1 : body], start, text[body:]]
    return "".join([*edited, f"\nfn ulpcheck_clear() {{ {statements} }}"])
