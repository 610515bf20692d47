"""Instructions that compare, in any type."""

from ulpcheck.backends.emulator.instructions.floats import (
    FLOATS,
    HALVES,
    dtype_of,
    join,
    read_floats,
)
from ulpcheck.backends.emulator.instructions.integers import INTEGERS, UNTYPED
from ulpcheck.backends.emulator.ir import Value
from ulpcheck.backends.emulator.operation import Handler, Operation, choose
from ulpcheck.ptx.refusals import malformed
from ulpcheck.ptx.syntax import Group, elements

_ORDER = ("lt", "le", "gt", "ge")
_UNSIGNED = {"lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"}
_FLOAT = {"num": "ord", "nan": "uno"} | {
    name + suffix: prefix + name
    for name in ("eq", "ne", *_ORDER)
    for suffix, prefix in (("", "o"), ("u", "u"))
}


def _compare(op: Operation, kind: str) -> list[Value]:
    """Each element's outcome. With one element, the second is that of the opposite test."""
    combine = op.take("and", "or", "xor")
    _, left, right, *other = op.operands(4 if combine else 3)
    if kind in FLOATS:
        predicate, ftz = _FLOAT[op.need(*_FLOAT)], bool(op.take("ftz"))
        # A subnormal compares with a normal constant as zero does.
        sizes = (op.held(item, kind).value.magnitude or 0 for item in (left, right))
        ftz = ftz and not (kind == "f32" and any(size >= 2.0**-126 for size in sizes))
        pairs = zip(*(read_floats(op, item, kind, ftz) for item in (left, right)), strict=True)
        results = [a.test(predicate, b) for a, b in pairs]
    else:
        sign = "s" if kind[0] == "s" else "u"
        known = {"eq": "eq", "ne": "ne", **_UNSIGNED} | {name: sign + name for name in _ORDER}
        results = [op.read(left, kind).test(known[op.need(*known)], op.read(right, kind))]
    if len(results) == 1 and isinstance(op.instruction.operands[0], Group):
        results.append(~results[0])
    if combine:
        return [op.code.binary(combine, result, op.read(other[0], "pred")) for result in results]
    return results


def _set_predicate(op: Operation) -> None:
    results = _compare(op, op.need(*FLOATS, *INTEGERS, *UNTYPED))
    target = op.instruction.operands[0]
    targets = elements(target)
    if len(targets) != len(results):
        raise malformed(op.instruction, f"writes {len(results)} predicates")
    for item, result in zip(targets, results, strict=True):
        op.write(item, result)


def _set(op: Operation) -> None:
    target = op.need("u16", "s16", "u32", "s32", "f32", *HALVES)
    results = _compare(op, op.need(*FLOATS, *INTEGERS, *UNTYPED))
    narrow = len(results) == 2 or target.endswith("16")
    true = 0xFFFF if narrow else -1
    if target in FLOATS:
        true = dtype_of(target).max_exponent << dtype_of(target).precision - 1
    parts = [result.select(true, 0) for result in results]
    op.result(join(parts) if narrow else parts[0])


def _select_by_sign(op: Operation) -> None:
    kind, test = op.need(*UNTYPED, *INTEGERS, "f32", "f64"), op.need("s32", "f32")
    _, yes, no, by = op.operands(4)
    if test == "f32":
        condition = read_floats(op, by, test, bool(op.take("ftz")))[0].test("oge", 0.0)
    else:
        condition = op.read(by, test).test("sge", 0)
    op.result(choose(condition, op.held(yes, kind), op.held(no, kind)))


HANDLERS: dict[str, Handler] = {"setp": _set_predicate, "set": _set, "slct": _select_by_sign}
