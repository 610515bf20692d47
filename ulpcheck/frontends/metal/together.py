"""Has many kernels of the same Metal files compiled together."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ulpcheck.errors import UsageError
from ulpcheck.frontends.metal.batch import MetalBatch
from ulpcheck.frontends.metal.source import MetalSource
from ulpcheck.frontends.metal.unit import Unit
from ulpcheck.frontends.metal.wrapper import ENTRY, wrapper
from ulpcheck.model.kernel import Build, Kernel


def _units(kernel: Kernel) -> Iterator[Unit]:
    for build in kernel.builds:
        assert isinstance(build.source, MetalSource)
        with contextlib.suppress(UsageError):  # It is raised again when the kernel is built.
            unit = build.source.unit(kernel, build.mode)
            wrapper(ENTRY, unit.function, unit.fillings)
            yield unit


class MetalTogether:
    """Kernels that share one compile for each mode. A baseline must not be made from these."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self._batch = MetalBatch(unit for kernel in kernels for unit in _units(kernel))

    def joined(self, build: Build) -> Build:
        """The build, set to take its code from the shared compile."""
        assert isinstance(build.source, MetalSource)
        return replace(build, source=replace(build.source, batch=self._batch))

    def drop(self, kernel: Kernel) -> None:
        """Leave a kernel out of the compiles that are still to come."""
        for unit in _units(kernel):
            self._batch.drop(unit)
