"""Has many kernels of the same CUDA files compiled together."""

from collections.abc import Sequence
from dataclasses import replace

from ulpcheck.frontends.cuda.source import CudaSource
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.toolchain.batch import Batch


def compiled_together(kernels: Sequence[Kernel]) -> list[Kernel]:
    """The same kernels, set to share one compile for each set of files, mode and extra flags.

    Only what they reach is compiled, and one that fails does not stop the others. The code hash
    of each then depends on the others, so a baseline must not be made from these.
    """
    batch = Batch(
        (build.source, build.mode, build.source.tail(kernel))
        for kernel in kernels
        for build in kernel.builds
        if isinstance(build.source, CudaSource)
    )

    def joined(build: Build) -> Build:
        if isinstance(build.source, CudaSource):
            return replace(build, source=replace(build.source, batch=batch))
        return build

    return [replace(kernel, builds=tuple(map(joined, kernel.builds))) for kernel in kernels]
