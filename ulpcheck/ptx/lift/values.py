"""What a register or a byte of memory holds while a thread runs on symbols.

Whatever does not depend on the input, such as an address or a loop's counter, is a plain `int`: its
bits. Sizes and offsets are in bytes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ulpcheck.model.location import Location


@dataclass(frozen=True)
class Term:
    """The result of one step of the formula."""

    step: int
    size: int


@dataclass(frozen=True)
class Slice:
    """Some of a term's bytes, as a copy made byte by byte holds them."""

    term: Term
    start: int
    size: int


@dataclass(frozen=True)
class Joined:
    """Values side by side, each with its size. The least significant comes first."""

    pieces: tuple[tuple["Value", int], ...]


@dataclass(frozen=True, eq=False)
class Choice:
    """One of two values, by the condition that step `test` computes. A predicate is 1 or 0."""

    test: int
    yes: "Value"
    no: "Value"
    location: Location
    # Branches in a row share their choices, which would otherwise be visited once for each path.
    parts: dict[tuple[int, int], "Value"] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Unknown:
    """A value with no meaning in real numbers. That matters only if it reaches the result."""

    reason: str  # It follows "it".
    location: Location


Value = int | Term | Slice | Joined | Choice | Unknown


def choose(test: int, yes: Value, no: Value, location: Location) -> Value:
    if isinstance(yes, Choice) and yes.test == test:
        yes = yes.yes
    if isinstance(no, Choice) and no.test == test:
        no = no.no
    return yes if yes == no else Choice(test, yes, no, location)


def for_each(value: Value, function: Callable[[Value], Value]) -> Value:
    """Apply a function to each value that a choice may have."""
    if not isinstance(value, Choice):
        return function(value)
    yes, no = for_each(value.yes, function), for_each(value.no, function)
    return choose(value.test, yes, no, value.location)


def is_one_of_few_numbers(value: Value, most: int = 32) -> bool:
    """Whether a value is known bits, or a choice among a few of them."""
    left = [value]
    for _ in range(2 * most):
        item = left.pop()
        if isinstance(item, Choice):
            left += [item.yes, item.no]
        elif not isinstance(item, int):
            return False
        if not left:
            return True
    return False


def part(value: Value, start: int, size: int) -> Value:
    """Some of a value's bytes. Those beyond its end are zero."""
    match value:
        case int():
            return (value >> 8 * start) % (1 << 8 * size)
        case Term() | Slice():
            taken = min(size, value.size - start)
            if taken <= 0:
                return 0
            term, first = (value, 0) if isinstance(value, Term) else (value.term, value.start)
            own = term if taken == term.size else Slice(term, first + start, taken)
            return own if taken == size else join([(own, taken), (0, size - taken)])
        case Joined():
            return join(list(_overlapping(value, start, size)))
        case Choice():
            if (start, size) not in value.parts:
                yes, no = part(value.yes, start, size), part(value.no, start, size)
                same = yes == value.yes and no == value.no
                found = value if same else choose(value.test, yes, no, value.location)
                value.parts[start, size] = found
            return value.parts[start, size]
    return value


def _overlapping(value: Joined, start: int, size: int) -> Iterator[tuple[Value, int]]:
    offset, end = 0, start + size
    for piece, length in value.pieces:
        low, high = max(start, offset), min(end, offset + length)
        if low < high:
            yield part(piece, low - offset, high - low), high - low
        offset += length
    if offset < end:
        yield 0, end - max(offset, start)


def _merged(low: Value, size: int, high: Value, high_size: int) -> Value | None:
    """The one value that two neighbouring pieces make, if they make one."""
    if isinstance(low, int) and isinstance(high, int):
        return low | high << 8 * size
    if isinstance(low, Slice) and high == Slice(low.term, low.start + size, high_size):
        return part(low.term, low.start, size + high_size)
    if isinstance(low, Choice) and isinstance(high, Choice) and low.test == high.test:
        yes = join([(low.yes, size), (high.yes, high_size)])
        no = join([(low.no, size), (high.no, high_size)])
        return choose(low.test, yes, no, low.location)
    return None


def join(pieces: Sequence[tuple[Value, int]]) -> Value:
    """The value that these pieces make, the least significant first."""
    found: list[tuple[Value, int]] = []
    for whole, length in pieces:
        for piece, size in whole.pieces if isinstance(whole, Joined) else [(whole, length)]:
            merged = _merged(*found[-1], piece, size) if found else None
            if merged is None:
                found.append((piece, size))
            else:
                found[-1] = (merged, found[-1][1] + size)
    return found[0][0] if len(found) == 1 else Joined(tuple(found))
