"""Turns each of the gate's changes into a finding: some sentences and a command."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.errors import counted
from ulpcheck.floats.text import shortest
from ulpcheck.gate.baseline.make_entry import key_of
from ulpcheck.gate.changes import (
    BrokenBudget,
    Change,
    ConfigEdits,
    Detail,
    Improvement,
    NextStep,
    NoGrowth,
    OtherCoverage,
    Regression,
    Remark,
    UnjudgedChange,
    UntriedFault,
)
from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.harm import harm
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import EXHAUSTIVE, Example, Result
from ulpcheck.report.gate.figures import (
    FIGURE_NAMES,
    build_sentence,
    example_sentence,
    figure_sentence,
    point_text,
)
from ulpcheck.report.gate.remarks import remark_sentence
from ulpcheck.report.wording.commands import command, eval_command, project_command
from ulpcheck.report.wording.rows import tried_noun

_ShowsFault = Regression | BrokenBudget | UntriedFault
_MAY_BE_OLDER = (
    "The baseline never tried this kernel's thresholds, related arguments and round numbers, so "
    "a fault at one of them may be older than this change. To tell, record the baseline again "
    "before the change."
)
_MUCH_GRAVER = 1000  # A ratio of harms.


@dataclass(frozen=True)
class Invocation:
    """How `check` was called, which a suggested command must repeat to check the same thing."""

    config: Path | None
    options: Mapping[str, tuple[str, ...]]  # The words of each option, by its key.

    def words(self, exhaustive: bool = False) -> list[str]:
        options = dict(self.options)
        if exhaustive:
            options |= {"samples": (), "exhaustive": ("--exhaustive",)}
        return [word for words in options.values() for word in words]


def _regression(detail: Regression, kernel: Kernel) -> Iterator[str]:
    worst, *others = detail.figures
    yield figure_sentence(worst, kernel)
    yield example_sentence(detail.example, kernel)
    more = [FIGURE_NAMES[change.figure] for change in others]
    if detail.binades > 1:
        more.append(counted(detail.binades - 1, "more binade"))
    if more:
        yield f"Also worse: {', '.join(more)}."
    if detail.may_be_older:
        yield _MAY_BE_OLDER
    if detail.permitted:
        yield "It stays within budget, which allow_growth permits."
    yield build_sentence(detail.build_changes)


def _how_to_prove(detail: NoGrowth) -> str:
    if not detail.can_sweep:
        return "It has too many inputs to try them all, so only a larger sample can add to that."
    if detail.stores_exhaustive:
        return "An exhaustive check tries every input."
    return "To try every input, run this with --update before the change, and then as it is."


def _no_growth(detail: NoGrowth) -> Iterator[str]:
    if not detail.regimes:
        yield "Unproven: the code changed, and the sample shows no difference."
        yield build_sentence(detail.build_changes)
        yield _how_to_prove(detail)
        return
    yield f"The bits changed in: {', '.join(detail.regimes)}."
    if detail.exhaustive:
        yield "Every input was tried, and no recorded figure grew."
    else:
        yield "No recorded figure grew on the sample, so the accuracy is unproven."
    if detail.without_typical:
        names = ", ".join(detail.without_typical)
        yield f"The baseline has no typical errors to compare in: {names}."
        yield "Most inputs there may still be worse."
    if not detail.stores_typical:
        yield "To store typical errors, record it again before this change."
    if not detail.exhaustive:
        yield _how_to_prove(detail)
    yield build_sentence(detail.build_changes)


def _unjudged(detail: UnjudgedChange, kernel: Kernel) -> Iterator[str]:
    point, got = point_text(detail.example, kernel), shortest(detail.example.got, kernel.dtype)
    reason = "not judged, since the reference has no value there"
    if detail.before:
        before = shortest(detail.before.got, kernel.dtype)
        yield f"The result at {point} changed from {before} to {got}. That input is {reason}."
    else:
        yield f"The bits changed, perhaps at an input that is {reason}."
        yield f"This regime has {detail.count:,}, and {point} now gives {got}."
    yield "To have it judged, give a regime for it an expect."


def _on_result(detail: Detail, kernel: Kernel) -> Iterator[str]:
    """The sentences on what was measured of one kernel."""
    match detail:
        case Regression():
            yield from _regression(detail, kernel)
        case NoGrowth():
            yield from _no_growth(detail)
        case UnjudgedChange():
            yield from _unjudged(detail, kernel)
        case Improvement(figure, exhaustive):
            yield figure_sentence(figure, kernel)
            if not exhaustive:
                yield "That is on the sample, and other inputs may be worse."
        case BrokenBudget(regime, example):
            share = (
                f" for {regime.failing:,} of {regime.inputs:,} {tried_noun(kernel)}s"
                if regime.failing
                else ""
            )
            yield f"It breaks its budget of {regime.budget}{share}."
            yield example_sentence(example, kernel)
        case UntriedFault(example, new_code=True):
            yield "NOT COMPARED: it breaks its budget, and this change may be the cause."
            yield example_sentence(example, kernel)
            yield _MAY_BE_OLDER
        case UntriedFault(example):
            yield "The code is unchanged, but it breaks its budget at an input that the baseline"
            yield f"never tried. {example_sentence(example, kernel)}"
        case OtherCoverage(record):
            inputs = "every input"
            if record.plan != EXHAUSTIVE:
                inputs = "the sample of {samples:,} with seed {seed}".format(**record.settings)
            yield f"The baseline has other coverage, so figures were compared on its own: {inputs}."


def _gravest(change: Change) -> Example | None:
    """The failure that matters most in the regime that a change is about, if the regime fails."""
    regimes = change.about.regimes if isinstance(change.about, Result) else ()
    return next((own.gravest for own in regimes if own.name == change.regime), None)


def _graver_failure(change: Change, kernel: Kernel) -> str:
    """The most ULP are often lost at 1e-38, and then an everyday input is named too."""
    gravest = _gravest(change)
    if not (gravest and isinstance(change.detail, Regression)):
        return ""
    if harm(gravest) <= max(_MUCH_GRAVER * harm(change.detail.example), 1 / _MUCH_GRAVER**2):
        return ""
    return f"The regime's gravest failure is this: {example_sentence(gravest, kernel)}"


def _text(change: Change) -> str:
    sentences = ["Recorded:"] if change.recorded else []
    if isinstance(change.detail, Remark):
        sentences.append(remark_sentence(change.detail))
    elif isinstance(change.detail, ConfigEdits):
        sentences += map(remark_sentence, change.detail.edits)
        if not change.recorded:
            sentences.append("If that is meant, record it.")
    else:
        assert isinstance(change.about, Result)
        sentences += _on_result(change.detail, change.about.definition)
        sentences.append(_graver_failure(change, change.about.definition))
    return " ".join(sentence for sentence in sentences if sentence)


def _command(change: Change, invocation: Invocation) -> str:
    step, detail, result = change.next_step, change.detail, change.about
    if step is None:
        return ""
    if not isinstance(result, Result):
        return project_command(invocation.config, *invocation.words(), "--update")
    kernel = result.definition
    if step is NextStep.UPDATE_ALL:
        return project_command(kernel.origin.location.file, *invocation.words(), "--update")
    if step is NextStep.EVALUATE:
        assert isinstance(detail, Regression | BrokenBudget | UntriedFault | UnjudgedChange)
        return eval_command(kernel, result.mode, detail.example)
    words = invocation.words(exhaustive=step is not NextStep.UPDATE)
    if step is not NextStep.CHECK_EXHAUSTIVE:
        words.append("--update")
    return command("check", kernel, "--mode", result.mode, *words)


def _finding(change: Change, invocation: Invocation) -> Finding:
    about, location = change.about, None
    if isinstance(about, Result):
        location = about.definition.origin.location
        about = key_of(about)
    kernel, dtype, mode = about or ("", "", "")
    uncompared = isinstance(change.detail, UntriedFault) and change.detail.new_code
    detail = change.detail
    return Finding(
        level=change.level,
        text=_text(change),
        kernel=kernel,
        dtype=dtype,
        mode=mode,
        regime=change.regime,
        command=_command(change, invocation),
        location=location,
        uncompared=uncompared and not change.recorded,
        example=detail.example if isinstance(detail, _ShowsFault) else None,
    )


def gate_findings(changes: Iterable[Change], invocation: Invocation) -> Gate:
    """The changes, as every format of report shows them."""
    return Gate(tuple(_finding(change, invocation) for change in changes))
