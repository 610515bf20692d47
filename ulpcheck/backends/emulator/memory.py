"""Loads and stores for a vector of threads. Every lane's address is checked before any is used."""

from collections.abc import Callable
from dataclasses import dataclass

from ulpcheck.backends.emulator.instructions.interpolator import permute
from ulpcheck.backends.emulator.ir import Code, Value, vector_type
from ulpcheck.ptx import layout
from ulpcheck.ptx.flatten import FlatKernel
from ulpcheck.ptx.layout import OFFSET_MASK, REGION_SHIFT, Fault, Field, Region

_TABLE_BYTES = 256  # what four AVX-512 registers hold


def field(code: Code, index: int | Value) -> Value:
    """A pointer to a word of the launch record."""
    at = index if isinstance(index, Value) else f"i64 {index}"
    return code.pure(f"getelementptr i64, ptr %launch, {at}", "ptr")


def fixed_field(code: Code, index: int | Value) -> Value:
    return code.pure(f"load i64, {field(code, index)}, !invariant.load !1", "i64")


def region_field(code: Code, region: int, word: Region) -> Value:
    return fixed_field(code, Field.REGIONS + region * layout.REGION_WORDS + word)


def fail_if(condition: Value, fault: Fault, line: int) -> None:
    code = condition.code
    with code.when(condition, rare=True, leave="fail"):
        code.emit(f"store i64 {line << 8 | fault}, {field(code, Field.FAULT)}")


@dataclass(frozen=True)
class Access:
    """`count` elements of `width` bits, for each lane of `mask`, which is not empty."""

    mask: Value
    width: int
    count: int
    line: int
    write: bool
    is_strong: bool = False  # Whether threads may use it as a flag.

    @property
    def size(self) -> int:
        return self.count * self.width // 8

    @property
    def element(self) -> str:
        return f"i{self.width}"

    @property
    def first_lane(self) -> Value:
        return first_lane(self.mask)

    def everywhere(self, truth: Value) -> Value:
        return (~truth.pack() & self.mask).test("eq", 0) if truth.lanes > 1 else truth

    def common(self, values: Value) -> tuple[Value, Value]:
        """Whether the running lanes all have one value, and that value."""
        first = values.lane(self.first_lane)
        return self.everywhere(values.test("eq", first)), first

    def check(self, bad: Value) -> None:
        fail_if(~self.everywhere(~bad), Fault.ACCESS, self.line)


def first_lane(mask: Value) -> Value:
    return mask.code.intrinsic("cttz", mask.resize(64), extra=["i1 true"])


def _pointer(address: Value, offset: int = 0) -> Value:
    return (address + offset if offset else address).cast("inttoptr", "ptr")


def _masked_load(where: Value, element: str, mask: Value, align: int) -> Value:
    code, zero = where.code, where.code.constant(0, element).spread(mask.lanes)
    name = f"llvm.masked.{'gather' if where.lanes > 1 else 'load'}.{zero.suffix}.{where.suffix}"
    return code.value(
        code.call(name, zero.type, where, f"i32 {align}", mask, zero), element, mask.lanes
    )


def _masked_store(where: Value, value: Value, mask: Value) -> None:
    code, value = where.code, value.spread(mask.lanes)
    name = f"llvm.masked.{'scatter' if where.lanes > 1 else 'store'}.{value.suffix}.{where.suffix}"
    code.emit(code.call(name, "void", value, where, f"i32 {value.width // 8}", mask))


class Memory:
    """In each method, `values` is what to store, or empty; what was loaded is returned."""

    def __init__(self, code: Code, kernel: FlatKernel) -> None:
        self.code = code
        self.kernel = kernel
        self.regions = layout.region_count(len(kernel.variables), len(kernel.parameters))
        # How to access each space whose addresses are offsets.
        self.windows: dict[str, Callable[[Access, Value, list[Value]], list[Value]]] = {
            "local": self.local
        }

    def local_frame(self) -> Value:
        """The host address of the running threads' local memory."""
        return region_field(self.code, layout.LOCAL_REGION, Region.HOST)

    def lanes_reversed(self) -> Value:
        """Whether the lanes of an atomic take their turns backward."""
        return self.code.constant(0, "i1")

    def after_atomic(self, access: Access, addresses: Value, *, commutes: bool) -> None:
        """Hears of each atomic. Those that `commute` give the same in any order."""

    def after_flag(self, access: Access) -> None:
        """Hears of each strong load or store."""

    def after_float_sum(self, access: Access, old: Value) -> None:
        """Hears of each atomic sum of floats, and of what each lane added to."""

    def _region(self, address: Value, write: bool) -> tuple[Value, Value]:
        """The host address and the size of the region that a scalar address names."""
        code = address.code
        index = code.intrinsic("umin", address >> REGION_SHIFT, self.regions - 1)
        row = index * layout.REGION_WORDS + Field.REGIONS
        size = Region.WRITABLE if write else Region.READABLE
        return fixed_field(code, row + Region.HOST), fixed_field(code, row + size)

    def host_address(self, access: Access, address: Value, extent: Value | int) -> Value:
        host, size = self._region(address, access.write)
        offset = address & OFFSET_MASK
        access.check((offset + extent).test("ugt", size) | (offset & access.size - 1).test("ne", 0))
        return host + offset

    def parameter(self, offset: int, width: int) -> Value:
        start = field(self.code, Field.REGIONS + self.regions * layout.REGION_WORDS)
        where = self.code.pure(f"getelementptr i8, {start}, i64 {offset}", "ptr")
        return self.code.pure(f"load i{width}, {where}, align 1, !invariant.load !1", f"i{width}")

    def uniform(self, access: Access, address: Value, values: list[Value]) -> list[Value]:
        host, step = self.host_address(access, address, access.size), access.width // 8
        places = [_pointer(host, index * step) for index in range(access.count)]
        for where, value in zip(places, values, strict=False):
            self.code.emit(f"store {value.lane(access.first_lane)}, {where}, align 1")
        load = f"load {access.element}, {{}}, align 1"
        return [
            self.code.value(load.format(where), access.element) for where in places if not values
        ]

    def contiguous(self, access: Access, base: Value, values: list[Value]) -> list[Value]:
        """Lane i is at `base + i * size`. Only the running lanes need be in bounds."""
        code, count, lanes = self.code, access.count, self.code.lanes
        skipped = access.first_lane * access.size
        end = 64 - code.intrinsic("ctlz", access.mask.resize(64), extra=["i1 true"])
        where = _pointer(
            self.host_address(access, base + skipped, end * access.size - skipped) - skipped
        )
        mask = access.mask.unpack()
        if count > 1:
            mask = mask.shuffle([index // count for index in range(count * lanes)])
        if not values:
            whole = _masked_load(where, access.element, mask, 1)
            if count == 1:
                return [whole]
            return [whole.shuffle(range(start, count * lanes, count)) for start in range(count)]
        parts = [value.spread() for value in values]
        while len(parts) > 1:
            both = range(2 * parts[0].lanes)
            parts = [a.shuffle(both, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        order = [index % count * lanes + index // count for index in range(count * lanes)]
        _masked_store(where, parts[0].shuffle(order) if count > 1 else parts[0], mask)
        return []

    def locate(self, access: Access, addresses: Value) -> Value:
        """Each lane's host address."""
        code, kind = self.code, vector_type("i64", self.code.lanes)
        name = f"locate.{access.write:d}"
        if name not in code.shared:
            code.shared[name] = self._define_locate(name, access.write)
        arguments = f"ptr %launch, {addresses.spread()}, {access.mask}, i64 {access.size}"
        hosts = code.value(f"call {kind} @{name}({arguments})", "i64", code.lanes)
        access.check(hosts.test("eq", 0))
        return hosts

    def _define_locate(self, name: str, write: bool) -> str:
        """It takes one region at a time, and gives 0 for a bad address."""
        code = Code(self.code.host, self.code.shared)
        addresses = Value(code, "%addresses", "i64", code.lanes)
        mask, size = Value(code, "%mask", f"i{code.lanes}"), Value(code, "%size", "i64")
        left, found = code.slot(mask.element), code.slot("i64", code.lanes)
        left.set(mask)
        found.set(0)
        code.emit("br label %next")
        code.start("next")
        leader = addresses.lane(first_lane(left.get()))
        host, limit = self._region(leader, write)
        offsets = addresses - (leader & ~OFFSET_MASK)
        here = offsets.test("ule", OFFSET_MASK)
        good = here & (offsets + size).test("ule", limit) & (offsets & size - 1).test("eq", 0)
        found.set(good.select(host + offsets, found.get()))
        left.set(left.get() & ~here.pack())
        code.branch(left.get().test("ne", 0), "next", "done", rare=True)
        code.start("done")
        code.emit(f"ret {found.get()}")
        arguments = f"ptr %launch, {addresses}, {mask}, {size}"
        return code.define(f"internal {addresses.type} @{name}({arguments}) noinline nounwind")

    def scattered(self, access: Access, addresses: Value, values: list[Value]) -> list[Value]:
        hosts, step, mask = self.locate(access, addresses), access.width // 8, access.mask.unpack()
        places = [_pointer(hosts, index * step) for index in range(access.count)]
        for where, value in zip(places, values, strict=False):
            _masked_store(where, value, mask)
        return [_masked_load(where, access.element, mask, 1) for where in places if not values]

    def variable_size(self, address: int) -> int:
        """The size of the module's variable at an address, or 0 if there is none."""
        index = (address >> REGION_SHIFT) - layout.FIRST_VARIABLE_REGION
        return self.kernel.variables[index][1] if 0 <= index < len(self.kernel.variables) else 0

    def table(self, access: Access, start: int, offsets: Value) -> list[Value]:
        """Load from a variable. The caller has checked the offsets."""
        code, step, size = self.code, access.width // 8, self.variable_size(start)
        if offsets.lanes == 1:
            return self.uniform(access, offsets.resize(64) + start, [])
        host, _ = self._region(code.constant(start, "i64"), False)
        if not (code.host.avx512 and size <= _TABLE_BYTES and step >= 4):
            return [
                self._gather(host + index * step, offsets, access.element, access.mask)
                for index in range(access.count)
            ]
        # Variables are allocated with room to spare, so whole registers can be read.
        vectors = [
            code.value(f"load <16 x i32>, {_pointer(host, start)}, align 1", "i32", 16)
            for start in range(0, _TABLE_BYTES if size > 128 else 128, 64)
        ]
        words = [permute(vectors, (offsets >> 2) + index) for index in range(access.size // 4)]
        return _from_words(words, access.width)

    def _gather(self, host: Value, offsets: Value, element: str, mask: Value) -> Value:
        where = self.code.pure(
            f"getelementptr i8, {_pointer(host)}, {offsets}", "ptr", offsets.lanes
        )
        return _masked_load(where, element, mask.unpack(), 1)

    def local(self, access: Access, offsets: Value, values: list[Value]) -> list[Value]:
        """The lanes' words are interleaved, so an offset that they share is one vector."""
        code, mask = self.code, access.mask.unpack()
        outside = offsets.test("uge", max(self.kernel.local_bytes - access.size + 1, 0))
        access.check(outside | (offsets & access.size - 1).test("ne", 0))
        frame = self.local_frame()
        offsets, step = offsets.resize(32), min(access.width // 8, 4)
        whole = offsets.lanes == 1 and step == 4
        loaded = []
        for index in range(access.size // step):
            at = offsets + index * step
            at = at * code.lanes if step == 4 else (at & ~3) * code.lanes + (at & 3)
            at = at if whole else at + code.vector(range(0, 4 * code.lanes, 4), "i32")
            where = code.pure(f"getelementptr i8, {_pointer(frame)}, {at}", "ptr", at.lanes)
            if values:
                value = values[index * 8 * step // access.width] >> index * 8 * step % access.width
                _masked_store(where, value.resize(8 * step), mask)
            else:
                loaded.append(_masked_load(where, f"i{8 * step}", mask, 1))
        return _from_words(loaded, access.width)


def _from_words(words: list[Value], width: int) -> list[Value]:
    if width < 64:
        return words
    pairs = zip(words[::2], words[1::2], strict=True)
    return [pair[0].code.join(pair) for pair in pairs]
