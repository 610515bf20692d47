"""Chooses between trying every input and drawing the fixed sample."""

import hashlib

from ulpcheck.auditor.inputs.hard_inputs import with_hard_inputs
from ulpcheck.auditor.inputs.sample import fixed_sample
from ulpcheck.auditor.inputs.sets import MOST_INPUTS, InputSet, domain
from ulpcheck.errors import UsageError
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Plan

# The same on every backend, so that a report and a baseline can move between them.
SAMPLES = 1 << 21
HOST_SAMPLES = 1 << 18  # Where only NumPy can judge.


def plan_inputs(kernel: Kernel, compiled_judge: bool, on_gpu: bool) -> tuple[list[InputSet], Plan]:
    """The inputs that an audit's counts will be of, and the plan that describes them."""
    whole, coverage = domain(kernel), kernel.coverage
    if not whole.count:
        raise UsageError(f'The range of kernel "{kernel.name}" holds no input of its dtype.')
    if coverage.exhaustive and whole.count > MOST_INPUTS:
        raise UsageError(
            f'Kernel "{kernel.name}" has {whole.count:.1e} {kernel.dtype.name} inputs, and an '
            "exhaustive sweep takes at most 2^32. Narrow it with --range, or use --samples."
        )
    count = coverage.samples or (SAMPLES if compiled_judge else HOST_SAMPLES)
    left_to_default = coverage.exhaustive is None and not coverage.samples
    prefers_all = coverage.exhaustive or (left_to_default and on_gpu and compiled_judge)
    if whole.count <= MOST_INPUTS and (prefers_all or whole.count <= 8 * count):
        return [whole], Plan("exhaustive")

    points, all_boxes = fixed_sample(kernel, count, coverage.seed)
    points = with_hard_inputs(kernel, points)
    # Baselines store this hash, so what goes into it must not change.
    hashed = hashlib.sha256(b"".join(bits.tobytes() for bits in points.args))
    hashed.update(str(points.count).encode())
    for boxes in all_boxes:
        hashed.update(boxes.starts.tobytes() + boxes.sizes.tobytes() + str(boxes.count).encode())
    return [points, *all_boxes], Plan("sample", count, f"{coverage.seed}-{hashed.hexdigest()[:12]}")
