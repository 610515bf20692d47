"""Has many kernels of the same CUDA files compiled together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ulpcheck.frontends.cuda.source import CudaSource
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.source import Mode
from ulpcheck.toolchain.batch import Batch
from ulpcheck.toolchain.user_code import Tail


def _members(kernel: Kernel) -> Iterator[tuple[CudaSource, Mode, Tail]]:
    for build in kernel.builds:
        if isinstance(build.source, CudaSource):
            yield build.source, build.mode, build.source.tail(kernel)


class CudaTogether:
    """Kernels that share one compile for each set of files, mode and extra flags.

    Only what they reach is compiled, and one that fails does not stop the others. The code hash
    of each then depends on the others, so a baseline must not be made from these.
    """

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self._batch = Batch(member for kernel in kernels for member in _members(kernel))

    def joined(self, build: Build) -> Build:
        """The build, set to take its code from the shared compile."""
        assert isinstance(build.source, CudaSource)
        return replace(build, source=replace(build.source, batch=self._batch))

    def drop(self, kernel: Kernel) -> None:
        """Leave a kernel out of the compiles that are still to come."""
        for member in _members(kernel):
            self._batch.drop(*member)
