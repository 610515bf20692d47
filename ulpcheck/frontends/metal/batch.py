"""Compiles many kernels of the same Metal in one run of the compiler, on first use."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from ulpcheck.errors import UsageError
from ulpcheck.frontends.cuda.entry import probes_text
from ulpcheck.frontends.metal.diagnostics import Complaint, places_of
from ulpcheck.frontends.metal.model import compile_model
from ulpcheck.frontends.metal.options import Options
from ulpcheck.frontends.metal.program import needed_by
from ulpcheck.frontends.metal.to_cuda import NAMESPACE
from ulpcheck.frontends.metal.unit import Unit
from ulpcheck.frontends.metal.wrapper import ENTRY, wrapper
from ulpcheck.ptx.unused import share_of
from ulpcheck.toolchain.cpp.tokens import Token, spelling, tokenize
from ulpcheck.toolchain.nvrtc import MAIN_FILE, Module
from ulpcheck.toolchain.signature import PROBE, read_probe

# The generated code of member k starts at line (k + 1) times this, so an error shows whose it is.
_LINES = 1000


@dataclasses.dataclass(frozen=True)
class Settings:
    """What a compile depends on besides the units and their mode."""

    arch: str
    is_debug: bool
    exact_built_ins: bool


class _Blamed(Exception):
    def __init__(self, numbers: set[int]) -> None:
        self.numbers = numbers


def _identity(unit: Unit) -> str:
    return spelling(unit.generated) + wrapper(ENTRY, unit.function, unit.fillings)


def _blame(complaints: Sequence[Complaint]) -> None:
    places = (place for each in complaints for place in places_of(each))
    lines = (line for file, line in places if file in (MAIN_FILE, "expr") and line >= _LINES)
    if numbers := {line // _LINES - 1 for line in lines}:
        raise _Blamed(numbers)


def _compile(units: Sequence[Unit], settings: Settings) -> list[Module]:
    """A module for each unit. Each has a namespace and a kernel's name of its own."""
    generated: list[Token] = []
    wrappers, probes = [], {}
    for number, unit in enumerate(units):
        start, space, entry = (number + 1) * _LINES, f"ulpcheck_{number}", f"{ENTRY}_{number}_"
        own = [*tokenize(f"namespace {space} {{", MAIN_FILE), *unit.generated]
        own += tokenize("}", MAIN_FILE)
        generated += [token._replace(line=start + token.line) for token in own]
        text = wrapper(entry, unit.function, unit.fillings)
        wrappers.append(f'#line {start} "{MAIN_FILE}"\nnamespace {space} {{ {text}}}\n')
        probes[f"{PROBE}_{number}_"] = f"{NAMESPACE}::{space}::{entry}"
    program = units[0].program
    roots = [token for unit in units for token in unit.generated or unit.function.instance]
    whole = compile_model(
        [*needed_by(program, roots), *generated],
        "".join(wrappers),
        "" if settings.is_debug else f'#line 1 "{MAIN_FILE}"\n{probes_text(probes)}',
        units[0].options,
        settings.arch,
        program.texts,
        is_debug=settings.is_debug,
        exact_built_ins=settings.exact_built_ins,
        on_errors=_blame,
    )
    modules = []
    for number, probe in enumerate(probes):
        entry = f"{ENTRY}_{number}_"
        codes = () if settings.is_debug else read_probe(share_of(whole.ptx, [probe]), probe)[1]
        ptx = re.sub(rf"\b{entry}", ENTRY, share_of(whole.ptx, [entry]))
        modules.append(dataclasses.replace(whole, ptx=ptx, entry=ENTRY, parameter_codes=codes))
    return modules


class MetalBatch:
    """The first unit to be compiled compiles all that share its options. They have the same files.

    A unit with an error leaves the batch, and is compiled alone. That gives the error its words,
    or finds that it was another's.
    """

    def __init__(self, units: Iterable[Unit]) -> None:
        self._units: defaultdict[Options, dict[str, Unit]] = defaultdict(dict)
        for unit in units:
            self._units[unit.options][_identity(unit)] = unit
        self._modules: dict[Hashable, dict[str, Module]] = {}
        self._read: dict[Hashable, Unit] = {}

    def unit(self, key: Hashable, make: Callable[[], Unit]) -> Unit:
        """What `make` gives, once for each key. The files stay as they are while a batch lives."""
        if key not in self._read:
            self._read[key] = make()
        return self._read[key]

    def drop(self, unit: Unit) -> None:
        """Leave a unit out of the compiles that are still to come, in every mode."""
        for units in self._units.values():
            units.pop(_identity(unit), None)

    def _compiled(self, units: Sequence[Unit], settings: Settings) -> dict[str, Module]:
        while len(units) > 1:
            try:
                return dict(zip(map(_identity, units), _compile(units, settings), strict=True))
            except _Blamed as blamed:
                for number in blamed.numbers:
                    self.drop(units[number])
                units = [unit for at, unit in enumerate(units) if at not in blamed.numbers]
            except UsageError:  # The error names no unit. Halving finds whose it is.
                half = len(units) // 2
                first = self._compiled(units[:half], settings)
                return first | self._compiled(units[half:], settings)
        return {}

    def module(self, unit: Unit, settings: Settings) -> Module | None:
        """The unit's PTX with line information, or None if it has to be compiled alone."""
        key = (unit.options, settings)
        if key not in self._modules:
            units = list(self._units[unit.options].values())
            self._modules[key] = self._compiled(units, settings)
        return self._modules[key].get(_identity(unit))
