"""Preprocesses a user's CUDA as NVRTC would, and splits it into declarations.

NVRTC does not hand over its preprocessor's output. So ulpcheck's preprocessor guesses each
condition that depends on NVRTC's macros, has NVRTC check the guesses, and repeats until they hold.
"""

import functools
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from ulpcheck.toolchain import cache, nvrtc
from ulpcheck.toolchain.cpp import conditions
from ulpcheck.toolchain.cpp.bare_macros import bare_macros
from ulpcheck.toolchain.cpp.functions import Function, functions
from ulpcheck.toolchain.cpp.groups import Include
from ulpcheck.toolchain.cpp.outline import Declaration, split
from ulpcheck.toolchain.cpp.preprocess import Library, Preprocessor
from ulpcheck.toolchain.cpp.tokens import Token, is_name
from ulpcheck.toolchain.includes import gather, stand_ins
from ulpcheck.toolchain.nvrtc import MAIN_FILE, CompileError, Module
from ulpcheck.toolchain.pruning.headers import (
    could_define,
    is_library_stand_in,
    known_macros,
    uses_heavy,
)
from ulpcheck.toolchain.user_code import Job, implied_includes

_TORCH = re.compile(r"(torch|c10|ATen)/.*")
_TORCH_TYPES = "ulpcheck/torch_types.cuh"
_PLAIN = re.compile(
    r"cuda_(runtime|fp8|fp16|bf16)\.h|math_constants\.h"
)  # NVRTC always takes these.
# These compile too, but slowly, so a probe has them only if it asks about their macros.
_SOUND = re.compile(r"^#include <(cub/cub\.cuh|cub/(block|warp)/.*|cooperative_groups.*)>$", re.M)
_ANSWER = "ulpcheck_holds_"
_MOST_KEPT = 8  # Readings, each of which holds all of a file's tokens.

Question = tuple[int, tuple[str, ...]]  # A condition, and how many directives come before it.


def compile_text(text: str, job: Job, *, cubin: bool = False, only_check: bool = False) -> Module:
    """Compile preprocessed text, which may still include NVRTC's headers and the stand-ins."""
    headers = stand_ins() | {_TORCH_TYPES: _torch_types()}
    flags = [*job.nvrtc_flags, "--device-as-default-execution-space"]
    if only_check:
        flags += nvrtc.checking_flags()
    return nvrtc.compile_source(text, flags, job.arch, cubin=cubin, headers=headers, errors=True)


@dataclass
class _NvrtcLibrary(Library):
    """NVRTC's headers and macros. It guesses what it has not been told, and lists the guesses."""

    tolerates_missing_headers = True

    unusable: set[str] = field(default_factory=set)  # Headers that NVRTC cannot compile.
    answers: dict[tuple[str, ...], dict[int, bool]] = field(default_factory=dict)
    given: dict[Question, bool] = field(default_factory=dict)

    def has(self, header: str) -> bool:
        if header in stand_ins():
            return not is_library_stand_in(header)
        if header in self.unusable or known_macros(header) is not None:
            return False
        return any((folder / header).is_file() for folder in nvrtc.header_folders())

    def could_define(self, include: Include, macro: str) -> bool:
        return could_define(include, macro)

    def holds(self, directives: Sequence[str], condition: Sequence[str]) -> bool:
        guess = conditions.holds(condition)
        known = self.answers.get(tuple(condition), {})
        answer = known.get(len(directives), next(reversed(known.values()), guess))
        self.given[len(directives), tuple(condition)] = answer
        return answer


def _probe(directives: Sequence[str], questions: Sequence[Question]) -> str:
    """Source that has the directives, and defines a variable for each condition that holds."""
    parts = [[directive] for directive in ("", *directives)]
    for number, (position, words) in enumerate(questions):
        # A call of an undefined macro is an error in an #if, and here it is false.
        called = (a for a, b in pairwise(words) if is_name(a) and b == "(")
        callable_ = " && ".join(["1", *(f"defined {name}" for name in called if name != "defined")])
        variable = f"__device__ int {_ANSWER}{number}_;"
        parts[position].append(
            f"#if {callable_}\n#if {' '.join(words)}\n{variable}\n#endif\n#endif"
        )
    return "".join(f"{line}\n" for part in parts for line in part)


def _first_unusable(state: Preprocessor, job: Job) -> str | None:
    """The first of NVRTC's own headers that it cannot compile, as thrust's may be."""
    for at, directive in enumerate(state.directives):
        header = re.search(r"^#include <(.*)>$", directive, re.MULTILINE)
        if header and header[1] not in stand_ins():
            try:
                compile_text(_probe(state.directives[: at + 1], []), job)
            except CompileError:
                return header[1]
    return None


def read_checked(start: Preprocessor, text: str, job: Job) -> tuple[Preprocessor, list[Token]]:
    """Read `text` after what `start` has read. NVRTC has confirmed each condition's value."""
    library = _NvrtcLibrary()
    while True:
        state, library.given = start.copy(), {}
        state.library = library
        failure = None
        try:
            state.read(text, MAIN_FILE, only_directives=True)
        except CompileError as error:  # A wrong guess may have led to an #error.
            failure = error
        questions = list(library.given)
        added = [each.header for each in state.left_to_compiler[len(start.left_to_compiler) :]]
        if not questions and all(own in stand_ins() or _PLAIN.fullmatch(own) for own in added):
            break
        directives = state.directives
        if not uses_heavy(word for _, words in questions for word in words):
            directives = ["" if _SOUND.search(own) else own for own in directives]
        try:
            ptx = compile_text(_probe(directives, questions), job).ptx
        except CompileError:
            header = _first_unusable(state, job)
            if header is None or header in library.unusable:
                raise
            library.unusable.add(header)
            continue
        answers = {own: f"{_ANSWER}{number}_" in ptx for number, own in enumerate(questions)}
        for (position, words), answer in answers.items():
            library.answers.setdefault(words, {})[position] = answer
        if answers == library.given:
            break
    if failure:
        raise failure
    state = start.copy()
    state.library = library
    return state, state.read(text, MAIN_FILE)


@dataclass(frozen=True)
class Reading:
    """A user's files and code in one mode, after macros."""

    state: Preprocessor
    tokens: Sequence[Token]
    declarations: Sequence[Declaration]
    # The macros of missing headers that were taken to be empty, each with the next token's index.
    dropped: Sequence[tuple[Token, int]] = ()

    @functools.cached_property
    def functions(self) -> list[Function]:
        return functions(self.tokens, self.declarations)

    def prelude(self) -> str:
        """What stands in for the missing headers."""
        return f"#include <{_TORCH_TYPES}>\n" if _lacks_torch(self.state) else ""


def _lacks_torch(state: Preprocessor) -> bool:
    return any(_TORCH.fullmatch(each.header) for each in state.missing)


@functools.cache
def _torch_types() -> str:
    return Path(__file__).with_name("torch_types.cuh").read_text()


def _missing_macros(state: Preprocessor, tokens: Sequence[Token], job: Job) -> list[range]:
    """Each use of a bare macro that only a missing header can have defined."""
    found = bare_macros(tokens) if state.missing else {}
    supplied = re.findall(r"#define (\w+)", _torch_types()) if _lacks_torch(state) else []
    names = [
        name
        for name in found
        if name not in supplied and any(could_define(own, name.strip("_")) for own in state.missing)
    ]
    # Tokens still hold the macros of NVRTC's own headers.
    asking = "".join(f"#ifndef {name}\n{name}\n#endif\n" for name in names)
    undefined = read_checked(state, asking, job)[1] if names else []
    return [use for token in undefined for use in found.get(token.text, ())]


def _without(state: Preprocessor, tokens: Sequence[Token], uses: Sequence[range]) -> Reading:
    starts, gone = {use.start for use in uses}, {at for use in uses for at in use}
    kept: list[Token] = []
    dropped = []
    for at, token in enumerate(tokens):
        if at in starts:
            dropped.append((token, len(kept)))
        elif at not in gone:
            kept.append(token)
    return Reading(state, kept, split(kept), dropped)


def _read(job: Job, tails: str) -> Reading:
    # A copy of CUDA's headers among the user's folders would clash with NVRTC's.
    signs = ("cuda_runtime.h", "nv/target")
    folders = [each for each in job.folders if not any((each / s).is_file() for s in signs)]
    start = Preprocessor(folders, job.base)
    start.define(job.defines)
    unit = gather(job.own_text, folders, job.base, job.flags)
    everything = "\n".join([unit.text, *unit.headers.values(), *job.flags, tails])
    implied = implied_includes(everything)
    # nvcc includes these two in every file.
    always = "#include <cmath>\n#include <cuda_runtime.h>\n"
    text = f"#include <ulpcheck/prelude.cuh>\n{implied}{always}{job.own_text}"
    state, tokens = read_checked(start, text, job)
    return _without(state, tokens, _missing_macros(state, tokens, job))


_READINGS: dict[tuple[Job, str, Path], Reading] = {}
_READING = threading.Lock()


def read(job: Job, tails: str = "") -> Reading:
    """The job's files and code, read once while they stay as they are.

    `tails` is the code that will follow, which may need headers of its own.
    """
    key = (job, implied_includes(tails), cache.directory())
    with _READING:
        reading = _READINGS.pop(key, None)
        if reading is None or not reading.state.is_current():
            reading = _read(job, tails)
        _READINGS[key] = reading
        if len(_READINGS) > _MOST_KEPT:
            del _READINGS[next(iter(_READINGS))]
        return reading
