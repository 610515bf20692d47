"""One kernel function, ready for the model or for Apple's compiler."""

from collections.abc import Sequence
from dataclasses import dataclass

from ulpcheck.frontends.metal.buffers import Filling
from ulpcheck.frontends.metal.kernels import KernelFunction
from ulpcheck.frontends.metal.options import Options
from ulpcheck.frontends.metal.program import Program
from ulpcheck.toolchain.cpp.tokens import Token


@dataclass(frozen=True)
class Unit:
    """One kernel function in one mode, with all the Metal that it needs."""

    program: Program
    options: Options
    tokens: Sequence[Token]  # Still Metal. Its function constants have their values.
    function: KernelFunction
    fillings: Sequence[Filling]  # One for each buffer, in the order of their indices.
    generated: Sequence[Token] = ()  # The last of `tokens`, if ulpcheck wrote the kernel function.

    @property
    def words(self) -> tuple[str, ...]:
        """`args` with every struct spelt out. It is empty if `args` is not given."""
        return tuple(each.word for each in self.fillings if each.word)
