"""What the model cannot vouch for in one kernel, by the user's lines.

All is read from the PTX, so code that the kernel never runs is not named.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ulpcheck.frontends.metal.diagnostics import is_generated
from ulpcheck.frontends.metal.model import header_name, is_built_in, modelled_functions
from ulpcheck.frontends.metal.options import Options
from ulpcheck.model.location import Location
from ulpcheck.ptx.fast_math import ordered_sums, special_value_tests
from ulpcheck.ptx.syntax import Instruction
from ulpcheck.toolchain.cpp.tokens import Token
from ulpcheck.toolchain.includes import shown
from ulpcheck.toolchain.nvrtc import MAIN_FILE, Module
from ulpcheck.toolchain.ptx_validity import read_ptx

Place = tuple[str, int]

_SHOWN_PLACES = 6
_MOST_NAMES = 4  # A line with more is a macro's call that defines many functions.
_FLOAT_PRAGMA = re.compile(r"#pragma (METAL fp|clang fp|STDC FP_CONTRACT|float_control)\b")


class Caveats:
    """Reads a module that has line information, and the Metal tokens that it was made from."""

    def __init__(self, module: Module, tokens: Sequence[Token], base: Path) -> None:
        program = read_ptx(module.ptx)
        self._routines = program.reachable(module.entry)
        self._tokens, self._base = tokens, base
        # The compiler puts its working folder before each relative name.
        mains = (name for name in program.files if Path(name).name == MAIN_FILE)
        self._folder = min(mains, key=len, default="").removesuffix(MAIN_FILE)

    def _places(self, instruction: Instruction) -> Iterator[Place]:
        """The instruction's line, and then those of the calls that it is inlined at."""
        location: Location | None = instruction.location
        while location:
            yield location.file.removeprefix(self._folder), location.line
            location = location.inlined_at

    def _own_places(self, instruction: Instruction) -> list[Place]:
        return [
            (file, line)
            for file, line in self._places(instruction)
            if line and not is_generated(file)
        ]

    def _shown(self, place: Place) -> str:
        file, line = place
        return f"{file if file in ('expr', 'code') else shown(self._base / file, Path())}:{line}"

    def _listed(self, places: Iterable[Place]) -> str:
        distinct = sorted(set(places))
        more = [f"{len(distinct) - _SHOWN_PLACES} more"] if distinct[_SHOWN_PLACES:] else []
        return ", ".join([*map(self._shown, distinct[:_SHOWN_PLACES]), *more])

    def _lines_of(self, instructions: Iterable[Instruction]) -> str:
        own = (each for each in instructions if not is_built_in(each))
        return self._listed(place for each in own for place in self._own_places(each)[:1])

    def modelled_built_ins(self) -> tuple[str, ...]:
        """The built-ins whose results differ between devices, such as "tanh at gelu.metal:7"."""
        on_line = defaultdict(list)
        for at, token in enumerate(self._tokens):
            if token.text in modelled_functions():
                variant = self._tokens[at - 2].text if self._tokens[at - 1].text == "::" else ""
                name = f"{variant}::{token.text}" if variant in ("fast", "precise") else token.text
                on_line[token.file, token.line].append(name)
        found: dict[str, None] = {}
        for each in (each for routine in self._routines for each in routine.instructions):
            if not each.float_type or each.name.startswith(("div.rn", "sqrt.rn", "rcp.rn")):
                continue
            places = self._own_places(each)
            if any(file == header_name("model") for file, _ in self._places(each)):
                named = [place for place in places if 0 < len(set(on_line[place])) <= _MOST_NAMES]
                for place in (named or places)[:1]:
                    names = on_line[place] if named else ["a built-in"]
                    found |= dict.fromkeys(f"{name} at {self._shown(place)}" for name in names)
            elif "approx" in each.modifiers and places and not is_built_in(each):
                found[f"fast division at {self._shown(places[0])}"] = None
        return tuple(found)

    def warnings(self, options: Options) -> Iterator[str]:
        """Sentences on the code that Apple's compiler may treat otherwise than the model does."""
        sums = (each for own in self._routines for each in ordered_sums(own, is_built_in))
        if options.math_mode != "safe" and (lines := self._lines_of(sums)):
            yield (
                f"A sum at {lines} relies on its order, as (a + b) - a, a compensated sum and a "
                "constant in two parts do. Apple's fast math may regroup it. The model keeps the "
                "order, so a device may give other results. Use -fmetal-math-mode=safe for it."
            )
        tests = (each for own in self._routines for each in special_value_tests(own))
        if options.math_mode == "fast" and (lines := self._lines_of(tests)):
            yield (
                f"A test for NaN or infinity at {lines} may be removed by Apple's fast math, which "
                "assumes that there are none. The model keeps it. Test the bits instead, or use "
                "-fmetal-math-mode=relaxed."
            )
        pragmas = ((t.file, t.line) for t in self._tokens if _FLOAT_PRAGMA.match(t.text))
        if lines := self._listed(pragmas):
            yield f"The model ignores the floating-point pragma at {lines}, and follows the mode."
