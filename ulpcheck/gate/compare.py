"""Compares one result with its entry in the baseline."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ulpcheck.auditor.inputs.plan import MOST_INPUTS, domain
from ulpcheck.gate import criteria, growth, messages, singled_out
from ulpcheck.gate.budgets import broken_budget, broken_budgets
from ulpcheck.gate.context import Level, Trial, finding
from ulpcheck.gate.entry import SAMPLE, Entry, Record
from ulpcheck.gate.growth import Change
from ulpcheck.gate.make_entry import (
    digests,
    kind_of,
    recorded_digests,
    same_code,
    settings_of,
)
from ulpcheck.gate.recheck_worst import Retried, largest_before, retry, worse_again
from ulpcheck.gate.typical import recover, survey, typical_growth
from ulpcheck.gate.unjudged import unjudged_changes
from ulpcheck.model.gate import Finding
from ulpcheck.model.kernel import Coverage, Kernel
from ulpcheck.model.phrases import eval_command
from ulpcheck.model.result import EXHAUSTIVE, Result
from ulpcheck.model.tally import merge

ASK_TO_RECORD = "If that is meant, record it."

# Where the sample's bits are the same, a search that only took another path must not fail a check.
_SEARCH_MARGIN = 2.0


@dataclass(frozen=True)
class _Pair:
    """An entry, and today's code on the inputs of one of its records."""

    entry: Entry
    record: Record
    like: Result
    seen: Result  # The fullest result that has the entry's regimes.
    retried: Sequence[Retried]
    new_code: bool
    new_bits: frozenset[int]  # Regimes. It is empty if the inputs are not the record's.
    new_budgets: frozenset[int]
    typical_growth: Sequence[Change] = ()
    typical_compared: frozenset[int] = frozenset()  # Regimes.

    @property
    def alike(self) -> bool:
        return self.like.plan.name == self.record.plan

    @property
    def changed(self) -> bool:
        return self.new_code or bool(self.new_bits)

    @property
    def older_faults(self) -> bool:
        """Whether any fault at a singled-out input was there, unseen, when the entry was made."""
        return not self.changed and singled_out.are_new(self.entry, self.seen)

    def new_bits_with(self, count: str) -> frozenset[int]:
        """The regimes whose bits changed, and in which some inputs are of this kind."""
        parts = self.like.swept.by_regime()
        return self.new_bits & {index for index, part in parts.items() if part.total(count)}

    def names(self, regimes: frozenset[int]) -> str:
        return ", ".join(self.seen.definition.regimes[index].name for index in sorted(regimes))


def _pair(
    result: Result, kernel: Kernel, entry: Entry, retried: list[Retried], moved: bool, trial: Trial
) -> _Pair:
    built = criteria.how_built(result, trial.builder.environment([kernel]))
    new_code = not same_code(entry, built) or any(own.differs for own in retried)
    record, like = entry.records.get(kind_of(result)), result
    # New code meets the baseline's own search too, so that a shorter one excuses nothing.
    other_search = new_code and record and record.settings != settings_of(result)
    if moved or not record or record.plan != result.plan.name or other_search:
        record = entry.records.get(SAMPLE) or entry.records[EXHAUSTIVE]
        seed, samples = record.settings.get("seed", 0), record.settings.get("samples")
        search = record.settings.get("search") if new_code else 0
        (like,) = trial.again(kernel, Coverage(samples is None, samples, seed, search))
    was, now = recorded_digests(record), digests(like)
    budgets = zip(entry.terms.regimes, criteria.terms_of(kernel, like.build).regimes, strict=True)
    pair = _Pair(
        entry,
        record,
        like,
        like if moved else result,
        retried,
        new_code,
        frozenset(
            i for i in {*was, *now} if was.get(i) != now.get(i) and like.plan.name == record.plan
        ),
        frozenset(i for i, both in enumerate(budgets) if not criteria.same_budget(*both, kernel)),
    )
    if pair.changed and (typical := entry.typical or recover(kernel, entry)):
        today = survey(kernel, trial.builder, typical.samples)
        if today.plan == typical.plan:
            changes, compared = list(typical_growth(typical, today)), frozenset(typical.lines)
            return dataclasses.replace(pair, typical_growth=changes, typical_compared=compared)
    return pair


def _searched(pair: _Pair) -> Iterator[Change]:
    """Growth in a regime's largest error, where the same search followed the same sample."""
    seen = pair.like
    if seen.plan.name != pair.record.plan or settings_of(seen) != pair.record.settings:
        return
    for index, found in seen.found.by_regime().items():
        # Inputs that had no error before, as a wrong class or a doubt, may have one now.
        if (index, "wrong_class") in pair.entry.known or seen.counts["doubtful"]:
            continue
        before = largest_before(pair.retried, index, "ulp")
        margin = growth.slack(before) if index in pair.new_bits else _SEARCH_MARGIN
        if found.maximum("distance").any() and found.maximum("ulp").max() > before * margin:
            witness = found.witness("ulp", int(found.rank("ulp").argmax()))
            example = growth.example_of(seen, witness)
            if (after := example.errors.get("ulp", 0)) > before * margin:
                yield Change(index, "ulp", before or None, after, None, example.passed, witness)


def _growth(pair: _Pair) -> Iterator[Change]:
    like, seen, entry = pair.like, pair.seen, pair.entry
    for index in sorted(pair.new_bits | pair.new_budgets) if pair.alike else ():
        measured = pair.record.regimes.get(index)
        yield from growth.grown(like, like.swept, index, measured, same_inputs=True)
    yield from worse_again(pair.retried)
    yield from pair.typical_growth
    yield from singled_out.natural_growth(entry, seen, pair.new_bits)
    everything = merge([seen.swept, seen.found])
    if pair.older_faults:
        everything = singled_out.without_them(everything, seen)
    elif like is not seen:
        everything = merge([everything, like.found])
    yield from growth.unknown(seen, everything, entry, pair.changed)
    if not pair.changed:
        return
    yield from _searched(pair)
    # No input at all was worse than an exhaustive record, so any that is now proves growth.
    if (whole := entry.records.get(EXHAUSTIVE)) and whole is not pair.record:
        for index in everything.by_regime():
            measured = whole.regimes.get(index)
            yield from growth.grown(seen, everything, index, measured, same_inputs=False)


def _regressions(result: Result, pair: _Pair, context: str) -> Iterator[Finding]:
    kernel, changes = pair.seen.definition, list(_growth(pair))
    for index in sorted({change.regime for change in changes}):
        own = [change for change in changes if change.regime == index]
        worst = messages.most_telling(own)[0]
        assert worst.witness
        example = growth.example_of(pair.seen, worst.witness)
        # Both must permit it, or a change could bring its own permission.
        recorded = pair.entry.settings and pair.entry.settings.allow_growth
        allowed = bool(kernel.allow_growth and recorded and worst.in_budget)
        sentences = (
            messages.change_sentence(worst, kernel),
            messages.example_sentence(example, kernel),
            messages.others_sentence(own),
            singled_out.caution(pair.entry, pair.seen, worst),
            "It stays within budget, which allow_growth permits." * allowed,
            context,
        )
        context = ""
        yield finding(
            "note" if allowed else "failure",
            result,
            " ".join(filter(None, sentences)),
            kernel.regimes[index].name,
            eval_command(result.definition, result.mode, example.args),
        )


def _improvements(result: Result, pair: _Pair, update: str) -> Iterator[Finding]:
    found = {
        index: messages.most_telling(changes)[0]
        for index in sorted(pair.new_bits & pair.record.regimes.keys())
        if (changes := list(growth.shrunk(pair.like, index, pair.record.regimes[index])))
    }
    for index, change in found.items():
        text = messages.change_sentence(change, result.definition)
        if pair.record.plan != EXHAUSTIVE:
            text += " That is on the sample, and other inputs may be worse."
        yield finding("improvement", result, text, pair.names(frozenset([index])), update)


def _proof(result: Result, pair: _Pair, trial: Trial) -> tuple[str, str]:
    """How to settle what a sample leaves open: a sentence and a command."""
    if domain(result.definition).count > MOST_INPUTS:
        return (
            "It has too many inputs to try them all, so only a larger sample can add to that.",
            "",
        )
    if EXHAUSTIVE in pair.entry.records:
        return "An exhaustive check tries every input.", trial.check_command(
            result, exhaustive=True
        )
    return (
        "To try every input, run this with --update before the change, and then as it is.",
        trial.check_command(result, exhaustive=True),
    )


def _remarks(
    result: Result, pair: _Pair, moved: Sequence[Finding], context: str, trial: Trial
) -> Iterator[Finding]:
    """On changed code and bits that the findings in `moved` do not account for."""
    complete = pair.record.plan == EXHAUSTIVE
    advice, proof = ("", "") if complete else _proof(result, pair, trial)
    named = {each.regime for each in moved}
    judged = pair.new_bits - pair.new_bits_with("doubtful")
    if rest := frozenset(i for i in judged if pair.names(frozenset([i])) not in named):
        sentences = [f"The bits changed in: {pair.names(rest)}."]
        if complete:
            sentences.append("Every input was tried, and no recorded figure grew.")
        else:
            sentences.append("No recorded figure grew on the sample, so the accuracy is unproven.")
        if lacking := rest - pair.typical_compared:
            sentences.append(
                f"The baseline has no typical errors to compare in: {pair.names(lacking)}. "
                "Most inputs there may still be worse."
            )
        if not pair.entry.typical:
            sentences.append("To store typical errors, record it again before this change.")
        text = " ".join(each for each in (*sentences, advice, context) if each)
        yield finding("note", result, text, run=proof)
    elif pair.new_code and not (complete or pair.new_bits or moved):
        text = "Unproven: the code changed, and the sample shows no difference."
        text = " ".join(each for each in (text, context, advice) if each)
        yield finding("note", result, text, run=proof)


def _unjudged(result: Result, pair: _Pair) -> Iterator[Finding]:
    for index, text, example in unjudged_changes(pair.like, pair.retried, pair.new_bits):
        command = eval_command(result.definition, result.mode, example.args)
        yield finding("note", result, text, pair.names(frozenset([index])), command)


def _coverage(result: Result, pair: _Pair, trial: Trial, update: str) -> Iterator[Finding]:
    record = pair.record
    if not pair.alike:
        text = "The baseline's sample cannot be drawn again here, or by this version of ulpcheck."
        if pair.new_code:
            text += " The code changed too, so record the baseline again before that change."
        else:
            text += " The code is the same, so record the baseline again."
        yield finding("failure" if pair.new_code else "note", result, text, run=update)
    elif pair.like is not pair.seen:
        inputs = "every input"
        if record.plan != EXHAUSTIVE:
            inputs = "the sample of {samples:,} with seed {seed}".format(**record.settings)
        text = f"The baseline has other coverage, so figures were compared on its own: {inputs}."
        yield finding("note", result, text, run=update)
    if unjudged := pair.new_bits_with("doubtful"):
        text = (
            f"Unproven: the bits changed where inputs were not judged, in: {pair.names(unjudged)}. "
            "They may be worse. Write a stable reference, such as np.log1p(u) for np.log(1 + u), "
            "and record it before this change."
        )
        # An exhaustive check that passes is taken as a proof.
        yield finding("failure" if result.plan.exhaustive else "note", result, text)
    if unsure := pair.new_bits_with("undecided"):
        text = f"The bits changed where inputs are undecided, in: {pair.names(unsure)}."
        yield finding("failure", result, f"{text} They may be worse.", run=update)


def _context(result: Result, pair: _Pair, trial: Trial) -> str:
    environment = trial.builder.environment([result.definition])
    old = {**pair.entry.built, "device": pair.record.device}
    new = {**criteria.how_built(result, environment), "device": environment.device}
    changes = criteria.other_changes(old, new)
    return f"What changed: {messages.listed(changes)}." if changes else ""


def compare(result: Result, entry: Entry, trial: Trial) -> list[Finding]:
    kernel = dataclasses.replace(result.definition, builds=(result.build,))
    old, new = entry.terms, criteria.terms_of(kernel, result.build)
    update = trial.check_command(
        result, "--update", exhaustive={SAMPLE, EXHAUSTIVE} <= entry.records.keys()
    )

    def about_terms(level: Level, sentences: Sequence[str]) -> list[Finding]:
        text = " ".join([*sentences, ASK_TO_RECORD])
        return [finding(level, result, text, run=update)] if sentences else []

    if other := criteria.other_function(old, new, kernel):
        return about_terms("failure", [other, "Nothing can be compared."]) + broken_budgets(result)
    moves = list(criteria.other_cells(old, new, kernel))
    if moves:
        kernel = criteria.as_recorded(kernel, result.build, entry)
    retried = retry(kernel, entry, trial.builder)
    if criteria.is_callable(new.reference) and any(own.judged_otherwise for own in retried):
        other = f'The reference "{new.reference}" gives other values than it did.'
        return about_terms("failure", [other, "Nothing can be compared."]) + broken_budgets(result)

    pair = _pair(result, kernel, entry, retried, bool(moves), trial)
    context = _context(result, pair, trial)
    dropped = [
        f'The rule {verb} "{op}" was dropped.'
        for verb, op in old.rules
        if (verb, op) not in new.rules
    ]
    loosened = criteria.budget_changes(old, new, kernel, looser=True)
    regressions = list(_regressions(result, pair, context))
    found = [
        *about_terms("failure", [*moves, *loosened, *dropped]),
        *regressions,
        *_coverage(result, pair, trial, update),
        *_unjudged(result, pair),
    ]
    older = list(singled_out.old_faults(entry, pair.seen)) if pair.older_faults else []
    if not moves:
        found += _unexcused(result, entry, found, older)
    found += older
    if any(each.level == "failure" for each in found):
        return found
    found += about_terms("note", list(criteria.budget_changes(old, new, kernel, looser=False)))
    improvements = list(_improvements(result, pair, update))
    if pair.alike:
        found += _remarks(result, pair, [*improvements, *regressions], context, trial)
    return found + improvements


def _unexcused(
    result: Result, entry: Entry, found: Sequence[Finding], older: Sequence[Finding]
) -> list[Finding]:
    """A regime that fails only when the arbiter confirms an example is in no tally's counts."""
    names = [regime.name for regime in result.definition.regimes]
    named = {each.regime for each in found if each.level == "failure"}
    named |= {each.regime for each in older}
    return [
        broken_budget(result, regime)
        for regime in result.regimes
        if not (regime.passed or regime.name in named)
        and (names.index(regime.name), "failing") not in entry.known
    ]
