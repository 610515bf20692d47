"""Runs and judges inputs that the caller names."""

import dataclasses
from collections.abc import Sequence

from ulpcheck.auditor.judge.confirm import exact_examples
from ulpcheck.auditor.judge.tallying import resolve_doubts, screen_outputs, witnesses_of
from ulpcheck.auditor.modelled import with_model_notes
from ulpcheck.auditor.rows.point import audit_row
from ulpcheck.auditor.verdict import build_result
from ulpcheck.backends.runner import outputs
from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.floats.text import integer_name, parse_number
from ulpcheck.frontends.builder import Builder
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Plan, Report, Result


def _bits(kernel: Kernel, words: Sequence[str]) -> list[Array]:
    if len(words) != len(kernel.arguments):
        wanted = " ".join(kernel.arguments).upper()
        raise UsageError(f'Kernel "{kernel.name}" takes the numbers {wanted}; it got {len(words)}.')
    args = []
    for word, dtype in zip(words, kernel.arguments.values(), strict=True):
        try:
            value = parse_number(word)
        except ValueError:
            raise UsageError(
                f'"{word}" is not a number such as -88, 1e-7, 0x1p-24 or inf.'
            ) from None
        if not dtype.is_float and not (
            value.is_integer() and dtype.widen(dtype.round(value)) == value
        ):
            raise UsageError(f"{word.strip()} is not {integer_name(dtype)}.")
        args.append(dtype.round([value]))
    return args


def audit_at(kernels: list[Kernel], builder: Builder, words: Sequence[str]) -> Report:
    """The report for the one input, or the one row, that these words spell."""
    results = []
    for kernel in map(builder.in_each_tuning, kernels):
        if kernel.rows:
            results += audit_row(kernel, builder, words)
        else:
            for result in audit_point(kernel, builder, _bits(kernel, words)):
                results.append(with_model_notes(result, builder.built(kernel, result.build)))
    return builder.report(results)


def audit_point(kernel: Kernel, builder: Builder, args: Sequence[Array]) -> list[Result]:
    """Each mode's result for the one input with these argument bits."""
    kernel.require_reference()
    results = []
    for build in kernel.builds:
        runner = builder.runner(kernel, build)
        got = outputs(runner, args, kernel.dtype)
        tally = resolve_doubts(kernel, build, screen_outputs(kernel, build, args, got))
        result = build_result(
            kernel, build, tally, plan=Plan("one input"), warnings=runner.warnings
        )
        if not result.worst:
            (example,) = exact_examples(kernel, build, witnesses_of(args, got))
            regimes = tuple(dataclasses.replace(own, worst=example) for own in result.regimes)
            result = dataclasses.replace(result, worst=example, regimes=regimes)
        results.append(dataclasses.replace(result, within_budget=None))
    return results
