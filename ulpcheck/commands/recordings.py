"""`ulpcheck inputs` and `judge`, for a kernel that runs elsewhere."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from ulpcheck.auditor.recorded.audit_recorded import Recording, audit_recorded
from ulpcheck.auditor.recorded.export import export_inputs
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.commands import overwrite
from ulpcheck.commands.request import Progress, Request
from ulpcheck.config.selection import built_in_kernels, declared
from ulpcheck.errors import UsageError
from ulpcheck.frontends.recorded.files import stated_dtype
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Report

_MOST_LISTED = 4


def names_and_files(request: Request, words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Tell the kernels from the files among a command's words."""
    known = {*request.config.kernels, *built_in_kernels(request.config.front_ends)}
    files = [
        w for w in words if w not in known and (w == "-" or Path(w).suffix or os.path.exists(w))
    ]
    return [word for word in words if word not in files], files


def write_inputs(
    request: Request,
    names: Sequence[str],
    destination: str,
    format: str = "",
    progress: Progress | None = None,
) -> str:
    """Write the inputs of one kernel's audit, and return a sentence on what was written."""
    overwrite.refuse_by_suffix([destination])
    overwrite.refuse_project_files([destination], request.config, request.options)
    kernel = _one_kernel(dataclasses.replace(request, destinations=[destination]), names)
    return export_inputs(kernel, destination, format, Scheduler(progress=progress))


def judge(
    request: Request,
    names: Sequence[str],
    files: tuple[Path, Path],
    format: str = "",
    progress: Progress | None = None,
) -> Report:
    """Audit a file of inputs and a file of outputs, which may be the same table."""
    overwrite.refuse(request.destinations, files, "is the recording")
    if len(request.options.mode or ()) > 1:
        raise UsageError("A recording is of one mode. Give one --mode.")
    if not _gives_dtype(request, names) and (dtype := stated_dtype(files)):
        request = dataclasses.replace(request, options=request.options.with_result_dtypes((dtype,)))
    kernel = _one_kernel(request, names)
    return audit_recorded(kernel, Recording(*files, format), Scheduler(request.threads, progress))


def _gives_kernel(request: Request) -> bool:
    return bool(request.options.code) or request.options.ref is not None


def _gives_dtype(request: Request, names: Sequence[str]) -> bool:
    """Whether an option or the config gives the result's dtype. If not, the files may."""
    settings, config = [request.options], request.config
    if names or (config.kernels and not _gives_kernel(request)):
        chosen = declared(names or list(config.kernels), config)
        settings += [kernel.settings for kernel in chosen if not kernel.built_in]
    return any(each.dtypes.result for each in settings)


def _one_kernel(request: Request, names: Sequence[str]) -> Kernel:
    if not (names or request.config.kernels or _gives_kernel(request)):
        raise UsageError('Name a kernel, or give its reference, such as --ref "np.expm1(x)".')
    kernels = request.kernels(names)
    if len(kernels) > 1:
        listed = [f"{kernel.name} in {kernel.dtype.name}" for kernel in kernels[:_MOST_LISTED]]
        if len(kernels) > _MOST_LISTED:
            listed.append("...")
        raise UsageError(
            f"A file holds one kernel in one dtype, not {', '.join(listed)}. "
            "Name one kernel, and give one --dtype."
        )
    return kernels[0]
