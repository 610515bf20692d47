"""Keeps a baseline of format 1 gating an `expr` that has no `ref`.

Such a baseline holds the expression's meaning as it was read from its text. The formula of the
compiled code can differ from that: it divides integers as C does, and looks inside functions.
"""

import dataclasses

from ulpcheck.errors import UsageError
from ulpcheck.gate.baseline.criteria import parse
from ulpcheck.gate.compare.config_edits import same_reference
from ulpcheck.gate.project import Project
from ulpcheck.model.formula import NoFormula
from ulpcheck.model.kernel import Kernel
from ulpcheck.reference.load import load_reference


def with_recorded_reference(project: Project, kernel: Kernel) -> Kernel | None:
    """The kernel with the baseline's reference, if its source is the same and its formula not."""
    if not (kernel.reference_is_formula or isinstance(kernel.formula_error, NoFormula)):
        return None
    texts = set()
    for build in kernel.builds:
        entry = (project.baseline or {}).get((kernel.name, kernel.dtype.name, build.mode.name))
        if entry is None:
            continue
        is_unchanged = entry.built.get("source") == build.source.fingerprint()
        if entry.settings or not is_unchanged or not build.source.given("expr"):
            return None
        texts.add(entry.criteria.reference)
    if len(texts) != 1:
        return None
    (text,) = texts
    if kernel.known_reference and same_reference(text, kernel.reference.text, kernel):
        return None
    try:
        parse(text, kernel)
    except UsageError:  # It was a `ref` that named a callable.
        return None
    reference = load_reference(text, tuple(kernel.arguments))
    return dataclasses.replace(kernel, known_reference=reference, reference_is_formula=False)
