"""Gathers the inputs that a kernel singles out."""

import hashlib

import numpy as np

from ulpcheck.auditor.inputs.sets import Points
from ulpcheck.auditor.judge.tallying import resolve_doubts
from ulpcheck.auditor.singled_out.flips import threshold_inputs
from ulpcheck.auditor.singled_out.in_code import code_comparisons
from ulpcheck.auditor.singled_out.in_reference import reference_comparisons
from ulpcheck.auditor.singled_out.natural import natural_inputs
from ulpcheck.auditor.sweep.dispatch import Sweeper
from ulpcheck.backends.runner import Runner
from ulpcheck.errors import UsageError
from ulpcheck.frontends.compiled import CompiledRunner
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import SingledOut
from ulpcheck.model.tally import Tally, merge


def _tallies(sweeper: Sweeper, points: Points, modes: list[int]) -> dict[int, Tally]:
    """Each of these modes' tally of the points. There is none if there is no point."""
    if not points.count:
        return {}
    kernel, screened = sweeper.kernel, sweeper.sweep(points, modes)
    with sweeper.scheduler.python_lock:
        return {
            mode: resolve_doubts(kernel, kernel.builds[mode], own)
            for mode, own in zip(modes, screened, strict=True)
        }


def _in_code(kernel: Kernel, runner: Runner) -> tuple[Points, tuple[str, ...]]:
    """The thresholds in a runner's compiled code, and any warning that they are unknown."""
    none = Points(tuple(np.zeros(0, dtype.unsigned) for dtype in kernel.arguments.values()))
    if not isinstance(runner, CompiledRunner):
        return none, ()
    try:
        comparisons = code_comparisons(kernel, runner)
    except UsageError as error:  # A GPU can run PTX that is newer than the reader.
        return none, (f"The thresholds in its code were not tried. {error}",)
    return threshold_inputs(kernel, comparisons), ()


def try_singled_out(sweeper: Sweeper, swept: list[Tally]) -> list[SingledOut]:
    """Runs and judges each mode at the inputs that it singles out. `swept` are the sample's."""
    kernel, modes = sweeper.kernel, list(range(len(swept)))
    with sweeper.scheduler.python_lock:
        natural = natural_inputs(kernel)
        stated = threshold_inputs(kernel, reference_comparisons(kernel))
    plan = hashlib.sha256(b"".join(bits.tobytes() for bits in natural.args)).hexdigest()[:12]
    at_natural, at_stated = _tallies(sweeper, natural, modes), _tallies(sweeper, stated, modes)
    found = []
    for mode, runner in enumerate(sweeper.runners):
        # A mode gets only its own thresholds, so its result is the same whichever others are run.
        with sweeper.scheduler.python_lock:
            coded, warnings = _in_code(kernel, runner)
        at_coded = _tallies(sweeper, coded, [mode])
        nothing = swept[mode].emptied()
        own = [tallies.get(mode, nothing) for tallies in (at_natural, at_stated, at_coded)]
        found.append(SingledOut(merge(own), own[0], plan, warnings))
    return found
