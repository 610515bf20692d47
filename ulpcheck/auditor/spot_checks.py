"""Small measurements on the host. They keep each input's result, where a sweep keeps extremes."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ulpcheck.auditor.inputs.sample import fixed_sample
from ulpcheck.auditor.inputs.sets import InputSet, domain, inputs_at
from ulpcheck.auditor.inputs.user_cases import own_inputs
from ulpcheck.auditor.judge import digest
from ulpcheck.auditor.judge.confirm import exact_examples
from ulpcheck.auditor.judge.on_host import Facts, describe, judge, screen
from ulpcheck.auditor.judge.tallying import argument_bits, input_words, witnesses_of
from ulpcheck.auditor.rows.examples import row_examples
from ulpcheck.auditor.rows.making import RowMaker
from ulpcheck.auditor.rows.spot_checks import own_rows_checksum, run_rows_again, survey_rows
from ulpcheck.backends.runner import Runner, outputs
from ulpcheck.floats.dtypes import Array
from ulpcheck.floats.error import place
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Example, InputErrors
from ulpcheck.model.tally import WRONG_CLASSES, Witness

MOST_SURVEYED = 1 << 16


def examples_at(kernel: Kernel, build: Build, witnesses: Sequence[Witness]) -> list[Example]:
    """An example for each witness, with its exact error. The kernel is not run."""
    if kernel.rows:
        return row_examples(RowMaker(kernel), build, witnesses)
    return exact_examples(kernel, build, witnesses)


def run_again(kernel: Kernel, runner: Runner, witnesses: Sequence[Witness]) -> list[Witness]:
    """The same inputs, with the results that this runner gives."""
    if kernel.rows:
        return run_rows_again(kernel, runner, witnesses)
    args = argument_bits(kernel, witnesses)
    return witnesses_of(args, outputs(runner, args, kernel.dtype))


def own_inputs_checksum(kernel: Kernel) -> tuple[int, str]:
    """How many inputs the kernel's files hold, and a checksum that ignores their order."""
    if kernel.rows:
        return own_rows_checksum(kernel)
    count = checksum = 0
    for points in own_inputs(kernel):
        keys = digest.input_keys(list(kernel.arguments.values()), points.args)
        count += points.count
        checksum += int(digest.mix(~keys).sum())
    return count, f"{checksum % (1 << 64):x}"


def _is_complete(kernel: Kernel, samples: int) -> bool:
    return domain(kernel).count <= min(8 * samples, MOST_SURVEYED)


def _inputs(kernel: Kernel, samples: int) -> list[Array]:
    complete = _is_complete(kernel, samples)
    part: InputSet = domain(kernel) if complete else fixed_sample(kernel, samples, 0)[1][0]
    return inputs_at(kernel, part, np.arange(part.count))


def _errors(
    kernel: Kernel, samples: int, args: list[Array], facts: Facts, got: Array
) -> InputErrors:
    verdicts = judge(kernel.dtype, kernel.builds[0].budgets, facts, got)
    # A wrong class counts as having no right digit, so that mending one is never growth.
    ceiling = 2.0**kernel.dtype.precision
    wrong = np.logical_or.reduce([verdicts.events[kind] for kind in WRONG_CLASSES])
    ulp = np.where(verdicts.numeric, np.minimum(verdicts.errors["ulp"], ceiling), 0)
    return InputErrors(
        axis=kernel.x_dtype,
        samples=samples,
        complete=_is_complete(kernel, samples),
        inputs=input_words(args),
        got=got,
        regime=verdicts.regime,
        binade=kernel.x_dtype.binade(args[0]).astype(np.int64),
        ulp=np.where(wrong, ceiling, ulp),
        failing=verdicts.failing,
    )


def survey(kernel: Kernel, runner: Runner, samples: int) -> InputErrors:
    """Run a kernel that has one mode on a small fixed sample, or on all inputs if they are few."""
    if kernel.rows:
        return survey_rows(kernel, runner, samples)
    args = _inputs(kernel, samples)
    got = outputs(runner, args, kernel.dtype)
    return _errors(kernel, samples, args, describe(kernel, args, screen(kernel)), got)


@np.errstate(all="ignore")
def survey_of_correct_rounding(
    kernel: Kernel, exceptions: Iterable[Witness]
) -> tuple[InputErrors, Mapping[int, int]] | None:
    """Survey all inputs as if each result were correctly rounded, but for the exceptions.

    Also returns each regime's digest of those results. It is None if there are too many inputs.
    """
    if not _is_complete(kernel, MOST_SURVEYED):
        return None
    args, dtype = _inputs(kernel, MOST_SURVEYED), kernel.dtype
    facts = describe(kernel, args, screen(kernel))
    target = place(dtype, facts.exact.hi, facts.exact.lo, facts.exact.scale)
    got = (target.rounded + target.negative * np.uint64(dtype.sign_bit)).astype(dtype.unsigned)
    got[np.isnan(facts.exact.hi)] = dtype.round([math.nan])[0]
    rows = input_words(args)
    for witness in exceptions:
        got[(rows == np.array(witness.input, np.uint64)).all(axis=1)] = witness.got
    terms = digest.summands(digest.input_keys(list(kernel.arguments.values()), args), dtype, got)
    digests = {i: int(terms[facts.regime == i].sum()) for i in range(len(kernel.regimes))}
    return _errors(kernel, MOST_SURVEYED, args, facts, got), digests
