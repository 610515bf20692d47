"""`ld` and `st`: each takes the quickest way that what is known of its address allows."""

from collections.abc import Callable
from dataclasses import replace

from ulpcheck.backends.emulator.affine_addresses import AffineAddress
from ulpcheck.backends.emulator.ir import Value
from ulpcheck.backends.emulator.memory import Access, Memory
from ulpcheck.backends.emulator.operation import Operation
from ulpcheck.ptx import cooperation, layout
from ulpcheck.ptx.refusals import malformed
from ulpcheck.ptx.syntax import TYPE_BITS, Address, Name, Number, Operand, elements, names

_TYPES = (*(f"{kind}{bits}" for kind in "bus" for bits in (8, 16, 32, 64)), "f32", "f64")
# One host thread runs a launch in order, so ordering and caching change nothing.
_HINTS = (
    *(
        "weak",
        "volatile",
        "relaxed",
        "acquire",
        "release",
        "acq_rel",
        "cta",
        "cluster",
        "gpu",
        "sys",
    ),
    *("nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1::no_allocate", "L1::evict_unchanged"),
    *(f"L{level}::evict_{how}" for level in (1, 2) for how in ("normal", "first", "last")),
    *(f"L2::{size}B" for size in (64, 128, 256)),
)
NO_EFFECT = ("prefetch", "prefetchu", "membar", "fence", "nanosleep", "griddepcontrol")


def take_hints(op: Operation) -> int:
    """Take the modifiers that change nothing. Returns how many operands they have, at the end."""
    while op.take(*_HINTS):
        pass
    return 1 if op.take("L2::cache_hint") else 0


def operands_without_hints(op: Operation, count: int) -> list[Operand]:
    return list(op.operands(count + take_hints(op))[:count])


def address_of(op: Operation, operand: Operand) -> tuple[Address, Value]:
    if not isinstance(operand, Address):
        raise malformed(op.instruction, "needs an address in square brackets")
    short = isinstance(operand.base, Name) and op.registers.widths.get(operand.base.text) == 32
    return operand, op.read(operand, "u32" if short else "u64").resize(64)


def load_or_store(
    op: Operation, memory: Memory, mask: Value, addresses: dict[str, AffineAddress]
) -> None:
    kind, write = op.need(*_TYPES), op.opcode == "st"
    read_only = () if write else ("const", "param", "param::entry")
    space = op.take("global", *memory.windows, *read_only)
    count = int(op.take("v2", "v4", "v8")[1:] or 1)
    data, place = operands_without_hints(op, 2)[:: -1 if write else 1]
    items = elements(data)
    if len(items) != count:
        raise malformed(op.instruction, f"moves {count} values")
    values = [op.read(item, kind) for item in items if write]
    is_strong = cooperation.is_strong(op.instruction)
    access = Access(mask, TYPE_BITS[kind], count, op.instruction.line, write, is_strong)
    place, address = address_of(op, place)
    name = place.base.text if isinstance(place.base, Name) else ""
    step = access.width // 8
    if (offset := _parameter_offset(place, access, memory)) is not None:
        loaded = [memory.parameter(offset + index * step, access.width) for index in range(count)]
    elif space == "local":
        loaded = _trying_one_address(access, address, lambda at: memory.local(access, at, values))
    elif space in memory.windows:
        loaded = memory.windows[space](access, address, values)
    elif not space and memory.kernel.generic_spaces:
        loaded = _generic(memory, access, address, values)
    elif address.lanes == 1:
        loaded = memory.uniform(access, address, values)
    elif op.registers.stride(name) == access.size and op.registers.widths.get(name) == 64:
        loaded = memory.contiguous(access, op.registers.base(name).value + place.offset, values)
    else:
        quick, way = _quick_way(op, memory, access, address, place, values, addresses.get(name))
        loaded = memory.code.either(quick, way, lambda: memory.scattered(access, address, values))
    for item, value in zip(items, loaded, strict=False):
        op.write(item, value, kind)
    if is_strong and space not in memory.windows:
        memory.after_flag(access)


def _quick_way(
    op: Operation,
    memory: Memory,
    access: Access,
    addresses: Value,
    place: Address,
    values: list[Value],
    affine: AffineAddress | None,
) -> tuple[Value, Callable[[], list[Value]]]:
    """A guess at how the lanes' addresses lie: a test of it, and the access if it is right."""
    uniformity, (name,) = op.registers.uniformity, names(place)
    if affine and affine.stride == access.size:
        return affine.holds, lambda: memory.contiguous(access, affine.base + place.offset, values)
    table = uniformity.near.get(name, 0) & ~layout.OFFSET_MASK
    if not values and (size := memory.variable_size(table)) >= access.size:
        offsets = addresses - table
        inside = offsets.test("ule", size - access.size) & (offsets & access.size - 1).test("eq", 0)
        return access.everywhere(inside), lambda: _trying_one_address(
            access, offsets.resize(32), lambda at: memory.table(access, table, at)
        )
    if name in uniformity.follow_thread:
        iota = memory.code.vector(range(memory.code.lanes), "i64")
        even, base = access.common(addresses - iota * access.size)
        return even, lambda: memory.contiguous(access, base, values)
    shared, address = access.common(addresses)
    return shared, lambda: memory.uniform(access, address, values)


def _trying_one_address(
    access: Access, addresses: Value, way: Callable[[Value], list[Value]]
) -> list[Value]:
    """An access that needs no gather if the lanes share an address, as nearby inputs often do."""
    if addresses.lanes == 1:
        return way(addresses)
    shared, address = access.common(addresses)
    return addresses.code.either(shared, lambda: way(address), lambda: way(addresses))


def _parameter_offset(place: Address, access: Access, memory: Memory) -> int | None:
    if not isinstance(place.base, Number) or access.write:
        return None
    offset = place.base.value + place.offset - (layout.PARAMETER_REGION << layout.REGION_SHIFT)
    spans = memory.kernel.parameters
    return offset if any(0 <= offset - at <= size - access.size for at, size in spans) else None


def _generic(memory: Memory, access: Access, address: Value, values: list[Value]) -> list[Value]:
    """Each lane's address says which space it is in."""
    code = memory.code
    ways, elsewhere = [], code.constant(1, "i1")
    for space in sorted(memory.kernel.generic_spaces):
        offsets = address - layout.WINDOWS[space]
        inside = offsets.test("ule", layout.OFFSET_MASK)
        ways.append((inside, memory.windows[space], offsets))
        elsewhere &= ~inside
    results = 0 if values else access.count
    slots = [code.slot(access.element, code.lanes) for _ in range(results)]
    for slot in slots:
        slot.set(0)
    for lanes, way, where in (*ways, (elsewhere, memory.scattered, address)):
        mask = lanes.pack() & access.mask
        with code.when(mask.test("ne", 0)):
            loaded = way(replace(access, mask=mask), where, values)
            for slot, value in zip(slots, loaded, strict=True):
                slot.set(lanes.select(value, slot.get()))
    return [slot.get() for slot in slots]
