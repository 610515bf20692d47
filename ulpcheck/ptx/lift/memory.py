"""The memory of a thread that runs on symbols.

Each array, variable, stack frame and parameter is a *region*, with addresses of its own.
"""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from ulpcheck.model.location import Location
from ulpcheck.ptx.lift.values import Unknown, Value, choose, join, part

_REGION_SHIFT = 40

Initial = Callable[[int, int], Value]  # What a region first holds, by offset and size.
_Cell = tuple[Value, int]  # A value, and which of its bytes this is.


def constant(data: Value) -> Initial:
    return lambda offset, size: part(data, offset, size)


def _split(address: int) -> tuple[int, int]:
    return divmod(address, 1 << _REGION_SHIFT)


@dataclass
class Memory:
    """What one path through the code has stored. Paths share `initial`."""

    initial: list[Initial | None] = field(default_factory=lambda: [None])  # Region 0 is null.
    stored: dict[int, dict[int, _Cell]] = field(default_factory=dict)

    def allocate(self, initial: Initial | None = None) -> int:
        """The address of a new region."""
        self.initial.append(initial)
        return len(self.initial) - 1 << _REGION_SHIFT

    def free(self, addresses: Iterable[int]) -> None:
        for address in addresses:
            self.stored.pop(_split(address)[0], None)

    def written(self, address: int) -> list[int]:
        """The offsets that were stored to, in the region that starts at `address`."""
        return sorted(self.stored.get(_split(address)[0], ()))

    def store(self, address: int, size: int, value: Value) -> None:
        region, offset = _split(address)
        cells = self.stored.setdefault(region, {})
        for byte in range(size):
            cells[offset + byte] = (value, byte)

    def _source(self, region: int, offset: int) -> tuple[int, int] | None:
        """A key that is equal for the neighbouring bytes of one stored value."""
        cell = self.stored.get(region, {}).get(offset)
        return (id(cell[0]), offset - cell[1]) if cell else None

    def load(self, address: int, size: int, location: Location) -> Value:
        region, start = _split(address)
        initial = self.initial[region] if region < len(self.initial) else None
        pieces = []
        offsets = range(start, start + size)
        for source, run in itertools.groupby(offsets, lambda at: self._source(region, at)):
            first, *rest = run
            length = 1 + len(rest)
            if source:
                piece = part(*self.stored[region][first], length)
            elif initial:
                piece = initial(first, length)
            else:
                piece = Unknown("reads memory that this thread has not written", location)
            pieces.append((piece, length))
        return join(pieces)

    def copy(self) -> "Memory":
        return replace(self, stored={region: dict(cells) for region, cells in self.stored.items()})

    def merged(self, test: int, other: "Memory", location: Location) -> "Memory":
        """The memory that is this one where the condition holds, and `other` elsewhere."""
        found = self.copy()
        for region in self.stored.keys() | other.stored.keys():
            own, theirs = self.stored.get(region, {}), other.stored.get(region, {})
            unlike = sorted(
                at for at in own.keys() | theirs.keys() if own.get(at) != theirs.get(at)
            )
            sources = {at: (self._source(region, at), other._source(region, at)) for at in unlike}
            for _, run in itertools.groupby(unlike, sources.__getitem__):
                first, *rest = run
                address, size = (region << _REGION_SHIFT) + first, 1 + max([first, *rest]) - first
                yes, no = (side.load(address, size, location) for side in (self, other))
                found.store(address, size, choose(test, yes, no, location))
        return found
