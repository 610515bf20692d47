"""What the calls of a callable have shown besides their results."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Noticed:
    """Sentences for the report. The last two fields are as a device's `Function` has them."""

    warnings: frozenset[str] = frozenset()
    faults: frozenset[str] = frozenset()
    unsteady: frozenset[str] = frozenset()

    def __or__(self, other: "Noticed") -> "Noticed":
        return Noticed(
            self.warnings | other.warnings,
            self.faults | other.faults,
            self.unsteady | other.unsteady,
        )
