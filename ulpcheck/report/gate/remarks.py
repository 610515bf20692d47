"""The sentence for each of the gate's remarks."""

from ulpcheck.gate.baseline.entry import RegimeCriteria
from ulpcheck.gate.changes import Remark, Topic, Value
from ulpcheck.model.budget import Budget

_INCOMPARABLE = " Nothing can be compared."
_OTHER_SAMPLE = "The baseline's sample cannot be drawn again here, or by this version of ulpcheck."

# {names}, {before} and {after} are the remark's. {in_names} is " in: " and the names, if any.
SENTENCES = {
    Topic.ARGUMENTS: "The arguments changed from ({before}) to ({after})." + _INCOMPARABLE,
    Topic.ROWS: "The row lengths and shapes changed from {before} to {after}." + _INCOMPARABLE,
    Topic.REFERENCE: 'The reference changed from "{before}" to "{after}".' + _INCOMPARABLE,
    Topic.FORMULA: (
        'The reference changed from "{before}" to "{after}", which is the code\'s own formula.'
        + _INCOMPARABLE
        + " To keep one reference while the code changes, give it as ref."
    ),
    Topic.FORMULA_KEPT: (
        'It was judged against "{before}", as this older baseline was. Before the code changes, '
        "give it a ref, or record it again to take the code's own formula."
    ),
    Topic.SATURATE: "The key saturate is now {after}." + _INCOMPARABLE,
    Topic.REFERENCE_CODE: 'The code of the reference "{names}" changed.' + _INCOMPARABLE,
    Topic.REFERENCE_VALUES: (
        'The reference "{names}" gives other values than it did.' + _INCOMPARABLE
    ),
    Topic.RANGE_WIDENED: "The range was widened from {before} to {after}.",
    Topic.RANGE_NARROWED: "The range was narrowed from {before} to {after}.",
    Topic.REGIME_DROPPED: 'Regime "{names}" was dropped.',
    Topic.REGIME_ADDED: 'Regime "{names}" is new.',
    Topic.REGIME_CHANGED: 'Regime "{names}" changed from "{before}" to "{after}".',
    Topic.REGIMES_REORDERED: "The regimes are in another order.",
    Topic.BUDGET_LOOSENED: "The budget was loosened from {before} to {after}{in_names}.",
    Topic.BUDGET_TIGHTENED: "The budget was tightened from {before} to {after}{in_names}.",
    Topic.RULE_DROPPED: 'The rule {before} "{names}" was dropped.',
    Topic.ALLOW_GROWTH_ON: "allow_growth was switched on.",
    Topic.ALLOW_GROWTH_OFF: "allow_growth was switched off.",
    Topic.ALLOW_GROWTH_UNRECORDED: (
        "allow_growth permits growth within budget, but this older baseline does not hold the key, "
        "so it CANNOT SHOW whether the key came with this change."
    ),
    Topic.EXHAUSTIVE_OFF: "The config no longer asks for an exhaustive check.",
    Topic.INPUTS_FEWER: "The config's own inputs fell from {before} to {after}.",
    Topic.INPUTS_REPLACED: "Some of the config's own inputs were replaced.",
    Topic.INPUTS_MORE: "The config's own inputs changed, from {before} to {after}.",
    Topic.GROUP_LEFT: 'It is no longer in the group "{names}".',
    Topic.NO_BASELINE: (
        "Nothing was compared: there is no baseline at {names}. Only budgets were checked."
    ),
    Topic.NOT_AUDITED: "Nothing was checked or recorded for {names}, which could not be audited.",
    Topic.NO_ENTRY: (
        "It is not in the baseline, so nothing guards it against regressions. Record it."
    ),
    Topic.RENAMED: 'It was compared with "{before}", which had the same code. Record the name.',
    Topic.DROPPED: "It is in the baseline, but was dropped from the config.",
    Topic.REMOVED: "Removed, since the config dropped it.",
    Topic.NOT_SELECTED: (
        "Not checked, since neither the config nor this command names them: {names}."
    ),
    Topic.NOT_COVERED: "Neither checked nor in the baseline: {names}.",
    Topic.OTHER_BACKEND: (
        "The baseline was recorded with {before}, and this is {after}." + _INCOMPARABLE + " Keep "
        "a baseline for each, with --baseline, or record this one again."
    ),
    Topic.OTHER_SAMPLE_SAME_CODE: (
        f"{_OTHER_SAMPLE} The code is the same, so record the baseline again."
    ),
    Topic.OTHER_SAMPLE_NEW_CODE: (
        f"{_OTHER_SAMPLE} The code changed too, so record the baseline again before that change."
    ),
    Topic.EXHAUSTIVE_RECORD_LOST: (
        "The exhaustive record no longer holds, so only a sample is recorded now."
    ),
    Topic.SAMPLE_SHRANK: "the sample shrank from {before} to {after}.",  # It follows "Recorded:".
    Topic.BITS_OF_DOUBTFUL: (
        "Unproven: the bits changed where inputs were not judged, in: {names}. They may be worse. "
        "Write a stable reference, such as np.log1p(u) for np.log(1 + u), and record it before "
        "this change."
    ),
    Topic.BITS_OF_UNDECIDED: (
        "The bits changed where inputs are undecided, in: {names}. They may be worse."
    ),
    Topic.DOUBTFUL: "{after} inputs were not judged: the reference is too inaccurate there.",
    Topic.NOTHING_JUDGED: "{names}. Check its range, regimes and reference.",
    Topic.FROM_AUDIT: "{names}",
}


def _value_text(value: Value) -> str:
    match value:
        case int():
            return f"{value:,}"
        case Budget(signed_zero=True):
            return f"{value} with signed zeros"
        case RegimeCriteria():
            return f"{value.where}, expect {value.expect}" if value.expect else value.where
    return str(value)


def remark_sentence(remark: Remark) -> str:
    names = ", ".join(remark.names)
    return SENTENCES[remark.topic].format(
        names=names,
        in_names=f" in: {names}" if names else "",
        before=_value_text(remark.before),
        after=_value_text(remark.after),
    )
