"""Compiles what some tails reach of a user's code, all in one run of NVRTC."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ulpcheck.errors import BackendError
from ulpcheck.ptx.edit import without_debug_sections
from ulpcheck.ptx.unused import share_of, without_unused
from ulpcheck.toolchain import assembler_flags
from ulpcheck.toolchain.cpp.outline import Declaration, Kind
from ulpcheck.toolchain.cpp.reach import kept_indices, reached, words_in
from ulpcheck.toolchain.cpp.tokens import Token
from ulpcheck.toolchain.diagnostics import tidy
from ulpcheck.toolchain.link import with_cubin
from ulpcheck.toolchain.nvrtc import CompileError, Module
from ulpcheck.toolchain.pruning import doubts, headers
from ulpcheck.toolchain.pruning.reading import Reading, read, read_checked
from ulpcheck.toolchain.pruning.repair import DEVICE_WORDS, Fault, Program
from ulpcheck.toolchain.user_code import Job, Tail

_OWN = "ulpcheck_"  # Every name that a tail declares begins so.
_UNDEFINED = re.compile(r"^\.extern \.func\s+(?:\([^)]*\)\s*)?(\S+)", re.MULTILINE)
_FROM_THE_DRIVER = re.compile(r"vprintf|malloc|free|__assertfail|__cuda_syscall.*")
_TORCH_TYPE = re.compile(r"\b(c10|at)::(Half|BFloat16|Float8)")
_MOST_LISTED = 12


def _is_launcher(tokens: Sequence[Token], declaration: Declaration) -> bool:
    words = set(words_in(tokens, declaration.span))
    return declaration.kind is Kind.FUNCTION and "<<<" in words and not words & DEVICE_WORDS


def _apart(name: str, number: int) -> str:
    """A tail's own name, made different from those of the other tails."""
    return f"{_OWN}{number}t_{name.removeprefix(_OWN)}" if name.startswith(_OWN) else name


def _as_if_alone(ptx: str, number: int) -> str:
    """The PTX with the tail's names as they were. A mangled name has its length before it."""
    own = f"{_OWN}{number}t_"
    longer = len(own) - len(_OWN)
    ptx = re.sub(rf"([1-9]\d){own}", lambda match: f"{int(match[1]) - longer}{_OWN}", ptx)
    return ptx.replace(own, _OWN)


def _line_text(reading: Reading, token: Token, job: Job, tail: Tail) -> str:
    texts = {"code": job.code, tail.key: tail.value}
    lines = texts.get(token.file, reading.state.texts.get(token.file, "")).split("\n")
    return "".join(lines[token.line - 1 : token.line]).strip()


def _refusal(
    faults: Sequence[Fault], program: Program, reading: Reading, job: Job, tail: Tail
) -> CompileError:
    """The errors as the compiler words them, and what may explain them."""
    lines = []
    for fault in program.causes(faults):
        token = program.tokens[fault.at]
        lines += [f"{token.file}({token.line}): {fault.what}"]
        lines += [f"  {_line_text(reading, token, job, tail)}"]
        if fault.instance:
            lines.append(f'  in "{fault.instance}"')
    log = tidy("\n".join(lines), tail.key, tail.value)
    missing = headers.once_each(reading.state.missing)
    missing.sort(key=headers.is_known)
    if _TORCH_TYPE.search(log + tail.value):
        log += "\nFor Torch's c10::Half and c10::BFloat16, write __half and __nv_bfloat16."
    if missing:
        log += (
            f"\nNot found: {headers.some_of([headers.placed(each) for each in missing])}. If the "
            "kernel needs one, give its folder with -I, or for a standard header put nvcc on PATH."
        )
    return CompileError(log)


def _described(program: Program, each: Declaration) -> str:
    token = program.tokens[each.name_at]
    fault = (program.removed | program.emptied)[each][0]
    reason = fault.what.partition("error: ")[2] or fault.what
    return f"{each.name or 'a declaration'} ({token.file}:{token.line}): {reason}"


def _left_out(program: Program, reading: Reading, kept: Sequence[Declaration]) -> Iterator[str]:
    for include in headers.once_each(reading.state.missing):
        yield f"header {headers.placed(include)}: not found"
    if macros := list(dict.fromkeys(token.text for token, _ in reading.dropped)):
        yield f"{headers.some_of(macros, _MOST_LISTED)}: macros that were taken to be empty"
    for each in (*program.removed, *program.emptied):
        yield _described(program, each)
    wanted = set(kept)
    by_file = defaultdict(list)
    for each in reading.declarations:
        if each not in wanted and each.name:
            by_file[reading.tokens[each.name_at].file].append(each.name)
    for file, names in by_file.items():
        yield f"{headers.some_of(list(dict.fromkeys(names)), _MOST_LISTED)} ({file}): not reached"


def _warnings(
    program: Program, reading: Reading, kept: Sequence[Declaration], tail: Sequence[Token]
) -> Iterator[str]:
    yield from doubts.warnings(reading, kept, tail)
    for each in program.rivals_removed():
        if any(each.span.start in own.span for own in kept):
            yield (
                "A declaration that does not compile was left out, and the kernel may have been "
                f"meant to use it: {_described(program, each)}"
            )


def _finished(module: Module, job: Job, *, assembles: bool) -> Module:
    """The module with machine code or the options that make it, unless it is only to be read."""
    for name in _UNDEFINED.findall(module.ptx):
        if not _FROM_THE_DRIVER.fullmatch(name):
            raise CompileError(
                f"error: the function {name} is declared and has no body. Add the file that "
                "defines it to `include`."
            )
    if module.cubin or not job.wants_cubin:
        return module
    options = assembler_flags.from_nvrtc(job.nvrtc_flags)
    module = dataclasses.replace(module, assembler_options=options)
    try:
        return with_cubin(module) if assembles else module
    except BackendError as error:
        raise CompileError(str(error)) from None


def compile_reached(job: Job, tails: Sequence[Tail]) -> list[Module | CompileError]:
    """A module for each tail, or the error that it alone has. Of several, none is assembled.

    Raises CompileError for one that they all share, such as an #error.
    """
    reading = read(job, "\n".join(tail.text for tail in tails))
    results: dict[int, Module | CompileError] = {}
    tokens = list(reading.tokens)
    spans: dict[int, range] = {}
    is_batch = len(tails) > 1
    for preamble in dict.fromkeys(tail.preamble for tail in tails if is_batch):
        tokens += read_checked(reading.state, preamble, job)[1]
    common = set(words_in(tokens, range(len(reading.tokens), len(tokens))))
    for number, tail in enumerate(tails):
        try:
            text = tail.text.removeprefix(tail.preamble) if is_batch else tail.text
            own = read_checked(reading.state, text, job)[1]
        except CompileError as error:
            results[number] = error
            continue
        if is_batch:
            own = [t if t.text in common else t._replace(text=_apart(t.text, number)) for t in own]
        spans[number] = range(len(tokens), len(tokens) + len(own))
        tokens += own
    candidates = [each for each in reading.declarations if not _is_launcher(tokens, each)]
    everything = reached(
        tokens, candidates, words_in(tokens, range(len(reading.tokens), len(tokens)))
    )
    indices = list(kept_indices(tokens, reading.declarations, everything))
    program = Program(reading.prelude(), tokens, indices, everything, list(spans.values()))
    try:
        whole = program.compile(job, cubin=job.wants_cubin and len(tails) == 1)
    except CompileError:
        if len(tails) == 1:
            raise
        # The error names no tail, as one of the optimizer's does not. Halving finds whose it is.
        return _by_halves(job, tails)
    if whole and is_batch and "-G" in job.flags:  # Every tail's PTX would have all of them.
        whole = dataclasses.replace(whole, ptx=without_debug_sections(whole.ptx))
    cut = share_of if is_batch else without_unused
    for number, span in spans.items():
        words = set(words_in(tokens, span))
        ptx = cut(whole.ptx, words) if whole and span not in program.failed else ""
        faults = program.failed.get(span) or program.marked_in(ptx)
        if faults or not whole:
            results[number] = _refusal(faults, program, reading, job, tails[number])
            continue
        kept = reached(tokens, candidates, words) if is_batch else everything
        module = dataclasses.replace(
            whole,
            ptx=_as_if_alone(ptx, number),
            warnings=tuple(_warnings(program, reading, kept, tokens[span.start : span.stop])),
            left_out=tuple(_left_out(program, reading, kept)),
        )
        try:
            results[number] = _finished(module, job, assembles=not is_batch)
        except CompileError as error:
            results[number] = error
    # The compiler does not say which tail asked for a function that has no body.
    suspects = [at for at, own in results.items() if _lacks_a_body(own)]
    if is_batch and suspects:
        results.update(zip(suspects, _by_halves(job, [tails[at] for at in suspects]), strict=True))
    return [results[number] for number in range(len(tails))]


def header_warnings(job: Job, tail: Tail, *, by_nvcc: bool) -> tuple[str, ...]:
    """The warnings on headers and macros for what the tail reaches in files that built whole."""
    reading = read(job, tail.text)
    own = read_checked(reading.state, tail.text, job)[1]
    tokens = [*reading.tokens, *own]
    candidates = [each for each in reading.declarations if not _is_launcher(tokens, each)]
    kept = reached(tokens, candidates, words_in(tokens, range(len(reading.tokens), len(tokens))))
    return tuple((doubts.nvcc_warnings if by_nvcc else doubts.warnings)(reading, kept, own))


def _lacks_a_body(outcome: Module | CompileError) -> bool:
    return isinstance(outcome, CompileError) and "referenced but not defined" in str(outcome)


def _by_halves(job: Job, tails: Sequence[Tail]) -> list[Module | CompileError]:
    half = len(tails) // 2
    return [own for part in (tails[:half], tails[half:]) if part for own in _or_errors(job, part)]


def _or_errors(job: Job, tails: Sequence[Tail]) -> list[Module | CompileError]:
    try:
        return compile_reached(job, tails)
    except CompileError as error:
        return [error for _ in tails]
