"""`ulpcheck scan`."""

import os
from collections.abc import Sequence
from pathlib import Path

from ulpcheck.auditor.sweep.scheduler import cores
from ulpcheck.commands import overwrite
from ulpcheck.commands.request import Request
from ulpcheck.errors import UsageError, suggest
from ulpcheck.model.kernel import BUILT_IN_MODES
from ulpcheck.model.scan import Scan
from ulpcheck.model.writing import create
from ulpcheck.scan.auditing import Options
from ulpcheck.scan.config_text import config_text
from ulpcheck.scan.scanning import Progress, Scanner
from ulpcheck.scan.units import Planner, Unit
from ulpcheck.scan.workers import Workers
from ulpcheck.toolchain import nvrtc

_MOST_ON_A_GPU = 4  # Workers, each of which takes some hundred MB of its memory.


def _audit_keys(request: Request) -> dict[str, object]:
    """The options that set the budget and the coverage, as they were written."""
    elsewhere = ("include_dirs", "defines", "dtype", "mode")
    return {k: v for k, v in request.written.items() if k not in elsewhere and v is not None}


def _command_words(request: Request, units: Sequence[Unit], saved_as: str | None) -> list[str]:
    """The options that give a printed command the scan's device, and the config of its modes."""
    config = request.config
    modes = {mode.name for unit in units for mode in unit.modes}
    is_needed = config.backend or config.arch or modes - BUILT_IN_MODES.keys()
    file = config.path if is_needed else None
    given = {
        "--backend": request.backend,
        "--arch": request.arch,
        "--config": saved_as if modes - config.modes.keys() else file,
    }
    return [word for name, value in given.items() if value for word in (name, str(value))]


def check_new_config(destination: str, reports: Sequence[str]) -> None:
    """Refuse, before any work, a config that could not be written."""
    if os.path.lexists(destination):
        raise UsageError(f"{destination} already exists, and was left as it is. Name a new file.")
    overwrite.check_destinations([destination, *reports])


def scan(
    request: Request,
    paths: Sequence[str],
    progress: Progress | None = None,
    plots: bool = False,
    saved_as: str | None = None,
) -> Scan:
    """Find the functions under the paths, and audit each against its formula.

    With `plots`, the results keep what the HTML report draws. `saved_as` is the config that will be
    written, in which the printed commands find a project's own modes.
    """
    options, known = request.options, request.config.modes
    for name in options.mode or ():
        if name not in known:
            raise UsageError(f'There is no mode "{name}". {suggest(name, known)}')
    builder = request.builder()
    device = builder.backend.device
    nvrtc.check_arch(device.arch)
    planner = Planner(options.source, [known[name] for name in options.mode or ()], request.tell)
    units, unread = planner.plan([Path(path) for path in paths])
    read = [*map(Path, paths), *(path for unit in units for path in unit.files)]
    overwrite.refuse(request.destinations, read, "is source code")
    count = request.threads or cores()
    with Workers(min(count, _MOST_ON_A_GPU) if device.backend == "cuda" else count) as workers:
        words = tuple(_command_words(request, units, saved_as))
        shared = Options(_audit_keys(request), builder.backend.name, device.arch, plots, words)
        dtypes = [dtype.name for dtype in options.dtypes.result or ()]
        return Scanner(shared, dtypes, workers, progress).scan(units, unread, builder)


def write_config(request: Request, found: Scan, destination: str) -> None:
    """Save the audited functions as a config. Nothing is overwritten."""
    path = Path(destination)
    top = _audit_keys(request) | {"arch": request.arch}
    text = config_text(found.functions, top, Path(os.path.realpath(path.parent)))
    create(path, text.encode(errors="replace"), "Name a new file.")
