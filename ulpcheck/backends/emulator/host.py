"""The processor that the emulator compiles for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Host:
    """A processor, as LLVM names it and its features."""

    triple: str
    cpu: str
    features: str
    fenced: bool = False  # keep LLVM from merging a select with what computes its operands
    mcjit: bool = False  # load the code with LLVM's older JIT, since Windows has no JITLink
    whole_warps: bool = False  # a vector is a warp, however wide the processor's registers are

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def avx512(self) -> bool:
        return self.has("avx512f") and self.has("avx512dq")

    @property
    def lanes(self) -> int:
        if self.whole_warps:
            return 32
        return 16 if self.avx512 else 8
