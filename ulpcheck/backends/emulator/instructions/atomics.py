"""`atom` and `red`. One host thread runs a launch, so they are plain updates, lane by lane."""

from collections.abc import Callable, Sequence

from ulpcheck.backends.emulator.instructions.accesses import address_of, operands_without_hints
from ulpcheck.backends.emulator.instructions.floats import HALVES, dtype_of, flush, join
from ulpcheck.backends.emulator.instructions.rounding import narrow, odd_sum, widen
from ulpcheck.backends.emulator.ir import Code, Value
from ulpcheck.backends.emulator.memory import Access, Memory, fail_if, field
from ulpcheck.backends.emulator.operation import Operation
from ulpcheck.backends.emulator.registers import RegisterValue
from ulpcheck.floats.dtypes import F32
from ulpcheck.ptx import layout
from ulpcheck.ptx.layout import Fault, Field
from ulpcheck.ptx.refusals import malformed
from ulpcheck.ptx.syntax import TYPE_BITS, elements

_NUMBERS = ("u32", "s32", "u64", "s64")
_TYPES = {"add": (*_NUMBERS, "f32", "f64", *HALVES), "min": _NUMBERS, "max": _NUMBERS}


# The operations that give the same in any order, if nothing reads what they return.
_COMMUTING = ("add", "min", "max", "and", "or", "xor", "inc", "dec")


def _add(kind: str, old: Value, a: Value) -> Value:
    if kind in HALVES:
        dtype = dtype_of(kind)
        sums = [
            odd_sum(widen(x, dtype).double(), widen(y, dtype).double())
            for x, y in zip(old.split(16), a.split(16), strict=True)
        ]
        return join([narrow(total, dtype, "rn") for total in sums])
    if kind == "f32":
        return RegisterValue((old.real() + a.real()).bits(), any_nan=True).exact()
    return (old.real() + a.real()).bits() if kind == "f64" else old + a


_UPDATES: dict[str, Callable[..., Value]] = {
    "add": _add,
    "min": lambda kind, old, a: old.code.intrinsic(kind[0] + "min", old, a),
    "max": lambda kind, old, a: old.code.intrinsic(kind[0] + "max", old, a),
    "and": lambda _, old, a: old & a,
    "or": lambda _, old, a: old | a,
    "xor": lambda _, old, a: old ^ a,
    "exch": lambda _, old, a: a,
    "cas": lambda _, old, a, b: old.test("eq", a).select(b, old),
    "inc": lambda _, old, a: old.test("uge", a).select(0, old + 1),
    "dec": lambda _, old, a: (old.test("eq", 0) | old.test("ugt", a)).select(a, old - 1),
}


def _term_count(how: str) -> int:
    return 2 if how == "cas" else 1


def atomic(op: Operation, memory: Memory, mask: Value) -> None:
    how, returns = op.need(*_UPDATES), op.opcode == "atom"
    kind = op.need(*_TYPES.get(how, (*_NUMBERS, "b16", "b32", "b64")))
    space = op.take("global", "shared")
    if kind in HALVES:
        op.need("noftz")
    results = 1 if returns else 0
    place, *rest = operands_without_hints(op, results + 1 + _term_count(how))[results:]
    count = int(op.take("v2", "v4", "v8")[1:] or 1)
    targets = elements(op.instruction.operands[0]) if returns else ()
    if any(len(elements(item)) != count for item in (*op.instruction.operands[:results], *rest)):
        raise malformed(op.instruction, f"updates {count} values")
    start, is_used = address_of(op, place)[1], returns and bool(op.readers())
    if space == "shared":
        start += layout.WINDOWS[space]
    access = Access(mask, TYPE_BITS[kind], 1, op.instruction.line, write=True)
    # A vector is updated element by element, as on the GPU.
    columns = [[op.read(x, kind).spread() for x in elements(item)] for item in rest]
    for index, terms in enumerate(zip(*columns, strict=True)):
        addresses = start + index * access.size
        old = _call(memory, access, addresses, terms, how, kind, is_used)
        memory.after_atomic(access, addresses, commutes=how in _COMMUTING and not is_used)
        if op.instruction.float_type:
            memory.after_float_sum(access, old)
        if returns:
            op.write(targets[index], old)


def _call(
    memory: Memory,
    access: Access,
    addresses: Value,
    terms: Sequence[Value],
    how: str,
    kind: str,
    is_used: bool,
) -> Value:
    """Update one value for each lane, and return what was there."""
    code, name = memory.code, f"atomic.{how}.{kind}.{is_used:d}"
    if name not in code.shared:
        body = Memory(Code(code.host, code.shared), memory.kernel)
        code.shared[name] = _define(name, body, how, kind, is_used)
    arguments = ", ".join(
        map(str, (addresses.spread(), access.mask, memory.lanes_reversed(), *terms))
    )
    call = f"call {terms[0].type} @{name}(ptr %launch, {arguments})"
    old = code.value(call, terms[0].element, code.lanes)
    fault = code.value(f"load i64, {field(code, Field.FAULT)}", "i64")
    fail_if(fault.test("ne", 0), Fault.ACCESS, access.line)
    return old


def _define(name: str, memory: Memory, how: str, kind: str, is_used: bool) -> str:
    code = memory.code
    access = Access(Value(code, "%mask", f"i{code.lanes}"), TYPE_BITS[kind], 1, 0, True)
    addresses = Value(code, "%addresses", "i64", code.lanes)
    terms = [Value(code, f"%a{n}", access.element, code.lanes) for n in range(_term_count(how))]
    found = code.slot(access.element, code.lanes)
    found.set(0)

    backward = Value(code, "%backward", "i1")

    def update(host: Value, address: Value, *operands: Value) -> Value:
        where = host.cast("inttoptr", "ptr")
        old = code.value(f"load {access.element}, {where}, align 1", access.element)
        new = _UPDATES[how](kind, old, *operands)
        if kind == "f32":  # Subnormals are kept in shared memory, and flushed in global memory.
            flushed = flush(_add(kind, flush(old, F32), flush(operands[0], F32)), F32)
            is_shared = (address >> layout.REGION_SHIFT).test("eq", layout.SHARED_REGION)
            new = is_shared.select(new, flushed)
        code.emit(f"store {new}, {where}, align 1")
        return old

    if not is_used and kind in _NUMBERS and how in _TYPES:
        shared, address = access.common(addresses)
        with code.when(shared, leave="fail"):
            neutral = 0 if how == "add" else terms[0].lane(access.first_lane)
            values = access.mask.unpack().select(terms[0], neutral)
            sign = "" if how == "add" else kind[0]
            reduce = f"llvm.vector.reduce.{sign}{how}.{values.suffix}"
            total = code.value(code.call(reduce, access.element, values), access.element)
            update(memory.host_address(access, address, access.size), address, total)
    hosts = memory.locate(access, addresses)
    with code.each_lane(access.mask, backward) as lane:
        old = update(hosts.lane(lane), addresses.lane(lane), *(term.lane(lane) for term in terms))
        found.set(code.vector(range(code.lanes), "i32").test("eq", lane).select(old, found.get()))
    code.emit("br label %fail")
    code.start("fail")  # The caller finds any fault in the launch record.
    code.emit(f"ret {found.get()}")
    arguments = ", ".join(map(str, (addresses, access.mask, backward, *terms)))
    return code.define(
        f"internal {terms[0].type} @{name}(ptr %launch, {arguments}) noinline nounwind"
    )
