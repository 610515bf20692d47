"""Compiles a user's source in the first of three ways that works.

NVRTC gets the files whole, then nvcc does if it is installed, and last NVRTC gets only what the
kernel reaches.
"""

import contextlib
import dataclasses
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ulpcheck.errors import UlpcheckError, UsageError
from ulpcheck.model.source import Mode
from ulpcheck.ptx import outline
from ulpcheck.ptx.edit import with_only_entry
from ulpcheck.toolchain import as_written, assembler_flags, nvcc, nvrtc
from ulpcheck.toolchain.cpp.functions import Function
from ulpcheck.toolchain.definitions import entry_names
from ulpcheck.toolchain.diagnostics import blames_a_flag, is_before_tail, tidy
from ulpcheck.toolchain.includes import gather
from ulpcheck.toolchain.link import with_cubin
from ulpcheck.toolchain.nvrtc import CompileError, Module
from ulpcheck.toolchain.pruning.build import compile_reached, header_warnings
from ulpcheck.toolchain.pruning.doubts import may_warn
from ulpcheck.toolchain.pruning.reading import read
from ulpcheck.toolchain.signature import PROBE, read_probe, with_probe_variables
from ulpcheck.toolchain.user_code import LINE_INFO, Job, Tail, UserCode, make_job

__all__ = [
    "LINE_INFO",
    "Tail",
    "UserCode",
    "compile_code",
    "compile_each",
    "included_files",
    "list_functions",
    "parameter_names",
]

_FEW_KERNELS = 4  # Compiling so many for each entry costs less than sharing them does.
_REFUSED: dict[tuple[str, str], str] = {}  # Logs, by the compiler and the code.
_SHARING: defaultdict[Job, threading.Lock] = defaultdict(threading.Lock)


def _described(error: CompileError, mode: Mode, tail: Tail) -> str:
    if blames_a_flag(str(error)):
        return f'{error}\nCheck the flags of mode "{mode.name}".'
    return tidy(str(error), tail.key, tail.value)


def _only_reached(job: Job, tail: Tail) -> Module:
    (outcome,) = compile_reached(job, [tail])
    if isinstance(outcome, CompileError):
        raise outcome
    return outcome


def _whole(job: Job, tail: Tail, compiler: str, *, cubin: bool) -> Module:
    """The whole files from NVRTC or else from nvcc. If both fail, the error is NVRTC's."""
    if compiler == "nvcc":
        return as_written.with_nvcc(job, tail)
    if not job.files and not job.code:
        return as_written.with_nvrtc(job, tail, cubin=cubin)
    own = as_written.own_code_key(job, tail)
    try:
        return _unless_refused(
            ("nvrtc", own), tail, lambda: as_written.with_nvrtc(job, tail, cubin=cubin)
        )
    except CompileError:
        if compiler == "auto" and (program := nvcc.find()):
            with contextlib.suppress(CompileError):
                return _unless_refused(
                    (program, own), tail, lambda: as_written.with_nvcc(job, tail)
                )
        raise


def _unless_refused(key: tuple[str, str], tail: Tail, make: Callable[[], Module]) -> Module:
    """Compile, unless this compiler has already refused the code that comes before the tail."""
    if key in _REFUSED:
        raise CompileError(_REFUSED[key])
    try:
        return make()
    except CompileError as error:
        if is_before_tail(str(error), tail.key):
            _REFUSED[key] = str(error)
        raise


def _kernels(job: Job, tail: Tail) -> list[Function]:
    try:
        return [each for each in read(job, tail.text).functions if each.is_kernel]
    except UlpcheckError:  # nvcc may read what ulpcheck cannot.
        return []


def _has_many_kernels(job: Job, tail: Tail) -> bool:
    return sum(not each.template_parameters for each in _kernels(job, tail)) > _FEW_KERNELS


def _from_shared(job: Job, tail: Tail, compiler: str) -> Module | None:
    """The entry's code, out of one compile of its file. None if the entry needs one of its own.

    A template's instance does, as it is not in the file. Raises CompileError if the file fails.
    """
    if not tail.shared or "<" in tail.value or not _has_many_kernels(job, tail):
        return None
    with _SHARING[job]:  # The first entry fills the cache, and the others wait for that.
        whole = _whole(job, tail.shared, compiler, cubin=False)
    try:
        # This checks the entry's name, and finds its mangled name and its parameters.
        own = _only_reached(dataclasses.replace(job, flags=(*job.flags, LINE_INFO)), tail)
    except CompileError:
        return None
    entries, codes = read_probe(own.ptx, PROBE)
    if len(entries) != 1 or not entries <= dict(outline.entries(whole.ptx)).keys():
        return None
    (entry,) = entries
    ptx = with_probe_variables(with_only_entry(whole.ptx, entry), own.ptx)
    module = dataclasses.replace(whole, ptx=ptx, entry=entry, parameter_codes=codes)
    if module.cubin or not job.wants_cubin:
        return module
    options = assembler_flags.from_nvrtc(job.nvrtc_flags)
    return with_cubin(dataclasses.replace(module, assembler_options=options))


def _with_header_warnings(module: Module, job: Job, tail: Tail) -> Module:
    """A whole build, with a warning if the kernel tests for a header or a macro that it lacked."""
    by_nvcc = bool(module.nvcc)
    try:
        unit = gather(job.own_text, job.folders, job.base, job.flags)
    except UsageError:  # nvcc has no limit on its files.
        return module
    if not may_warn([unit.text, *unit.headers.values()], by_nvcc=by_nvcc):
        return module
    try:
        warnings = header_warnings(job, tail, by_nvcc=by_nvcc)
    except UsageError as error:  # The compiler may read what ulpcheck cannot.
        reason = str(error).partition("\n")[0]
        warnings = (f"Whether it tests for a missing header could not be checked: {reason}",)
    return dataclasses.replace(module, warnings=warnings)


def compile_code(
    source: UserCode, mode: Mode, tail: Tail, arch: str, extra: Sequence[str] = ()
) -> Module:
    """Compile the user's files and code, followed by `tail`. A CompileError's log is tidied."""
    job = make_job(source, mode, arch, extra)
    is_plain = not job.files and not job.code
    if source.compiler != "nvcc":
        nvrtc.check_arch(arch)
        # A debug build is only read, and no baseline holds its hash.
        saves_time = source.pruned and tail.needs_kernels and _has_many_kernels(job, tail)
        if ("-G" in extra or saves_time) and not is_plain:
            with contextlib.suppress(UsageError):
                if not (module := _only_reached(job, tail)).warnings:
                    return module
    try:
        shared = _from_shared(job, tail, source.compiler) if source.compiler != "nvcc" else None
        whole = shared or _whole(job, tail, source.compiler, cubin=job.wants_cubin)
        return whole if is_plain else _with_header_warnings(whole, job, tail)
    except CompileError as error:
        refusal = _described(error, mode, tail).replace(f"{job.base}/", "")
        if is_plain or source.compiler == "nvcc" or blames_a_flag(str(error)):
            raise CompileError(refusal) from None
    try:
        return _only_reached(job, tail)
    except CompileError as error:
        raise CompileError(_better_log(refusal, str(error))) from None


def _better_log(of_whole: str, of_reached: str) -> str:
    """The errors in what the kernel reaches, or the other log, with its carets, if it agrees."""

    def errors(log: str) -> list[str]:
        return re.findall(r"^\S.*", log, re.MULTILINE)

    return of_whole if errors(of_whole) == errors(of_reached) else of_reached


def compile_each(
    source: UserCode, mode: Mode, tails: Sequence[Tail], arch: str, extra: Sequence[str] = ()
) -> list[Module | CompileError]:
    """Compile many tails after the same code, in one run of NVRTC on what they reach.

    A tail that fails gets its error in place of a module, and does not stop the others.
    """
    nvrtc.check_arch(arch)
    try:
        return compile_reached(make_job(source, mode, arch, extra), tails)
    except CompileError as error:
        return [CompileError(_described(error, mode, tail)) for tail in tails]


def list_functions(source: UserCode, mode: Mode, arch: str) -> list[Function]:
    """The functions that the code and its headers define after macros, host functions included."""
    return read(make_job(source, mode, arch)).functions


def parameter_names(
    source: UserCode, mode: Mode, tail: Tail, arch: str, count: int
) -> tuple[str, ...]:
    """Those of the entry in `tail`, which has `count`. Empty if the source leaves them in doubt."""
    found = {
        tuple(parameter.name for parameter in each.parameters)
        for each in _kernels(make_job(source, mode, arch), tail)
        if each.name in entry_names(tail.value) and len(each.parameters) == count
    }
    return found.pop() if len(found) == 1 else ()


def included_files(source: UserCode, mode: Mode) -> Sequence[Path]:
    """The files that the code could include. Empty if it has an error that stops that."""
    try:
        job = make_job(source, mode, "")
        return gather(job.own_text, job.folders, job.base, job.flags).files
    except UsageError:  # Compiling reports it, with the kernel's name.
        return ()
