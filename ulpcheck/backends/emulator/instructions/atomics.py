"""`atom` and `red`. One host thread runs a launch, so they are plain updates, lane by lane."""

from collections.abc import Callable

from ulpcheck.backends.emulator.instructions.accesses import address_of, operands_without_hints
from ulpcheck.backends.emulator.instructions.floats import flush
from ulpcheck.backends.emulator.ir import Code, Value
from ulpcheck.backends.emulator.memory import Access, Memory, fail_if, field
from ulpcheck.backends.emulator.operation import Operation
from ulpcheck.backends.emulator.registers import RegisterValue
from ulpcheck.floats.dtypes import F32
from ulpcheck.ptx.layout import Fault, Field
from ulpcheck.ptx.syntax import TYPE_BITS

_NUMBERS = ("u32", "s32", "u64", "s64")
_TYPES = {"add": (*_NUMBERS, "f32", "f64"), "min": _NUMBERS, "max": _NUMBERS}


def _add(kind: str, old: Value, a: Value) -> Value:
    if kind == "f32":
        total = flush(old, F32).real() + flush(a, F32).real()
        return RegisterValue(flush(total.bits(), F32), any_nan=True).exact()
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
    code, how, returns = op.code, op.need(*_UPDATES), op.opcode == "atom"
    kind = op.need(*_TYPES.get(how, (*_NUMBERS, "b16", "b32", "b64")))
    op.take("global")
    results = 1 if returns else 0
    place, *rest = operands_without_hints(op, results + 1 + _term_count(how))[results:]
    terms = [op.read(item, kind).spread() for item in rest]
    is_used = returns and bool(op.readers())
    name = f"atomic.{how}.{kind}.{is_used:d}"
    if name not in code.shared:
        body = Memory(Code(code.host, code.shared), memory.kernel)
        code.shared[name] = _define(name, body, how, kind, is_used)
    arguments = ", ".join(map(str, (address_of(op, place)[1].spread(), mask, *terms)))
    call = f"call {terms[0].type} @{name}(ptr %launch, {arguments})"
    old = code.value(call, terms[0].element, code.lanes)
    fault = code.value(f"load i64, {field(code, Field.FAULT)}", "i64")
    fail_if(fault.test("ne", 0), Fault.ACCESS, op.instruction.line)
    if returns:
        op.result(old)


def _define(name: str, memory: Memory, how: str, kind: str, is_used: bool) -> str:
    code = memory.code
    access = Access(Value(code, "%mask", f"i{code.lanes}"), TYPE_BITS[kind], 1, 0, True)
    addresses = Value(code, "%addresses", "i64", code.lanes)
    terms = [Value(code, f"%a{n}", access.element, code.lanes) for n in range(_term_count(how))]
    found = code.slot(access.element, code.lanes)
    found.set(0)

    def update(host: Value, *operands: Value) -> Value:
        where = host.cast("inttoptr", "ptr")
        old = code.value(f"load {access.element}, {where}, align 1", access.element)
        code.emit(f"store {_UPDATES[how](kind, old, *operands)}, {where}, align 1")
        return old

    if not is_used and kind in _NUMBERS and how in _TYPES:
        shared, address = access.common(addresses)
        with code.when(shared, leave="fail"):
            neutral = 0 if how == "add" else terms[0].lane(access.first_lane)
            values = access.mask.unpack().select(terms[0], neutral)
            sign = "" if how == "add" else kind[0]
            reduce = f"llvm.vector.reduce.{sign}{how}.{values.suffix}"
            total = code.value(code.call(reduce, access.element, values), access.element)
            update(memory.host_address(access, address, access.size), total)
    hosts = memory.locate(access, addresses)
    with code.each_lane(access.mask) as lane:
        old = update(hosts.lane(lane), *(term.lane(lane) for term in terms))
        found.set(code.vector(range(code.lanes), "i32").test("eq", lane).select(old, found.get()))
    code.emit("br label %fail")
    code.start("fail")  # The caller finds any fault in the launch record.
    code.emit(f"ret {found.get()}")
    arguments = ", ".join(map(str, (addresses, access.mask, *terms)))
    return code.define(
        f"internal {terms[0].type} @{name}(ptr %launch, {arguments}) noinline nounwind"
    )
