"""What `ulpcheck explain` prints."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich.text import Text

from ulpcheck.errors import counted
from ulpcheck.explain import blame
from ulpcheck.explain.explanation import Explanation, ModeCode
from ulpcheck.explain.listing import HalfArithmetic, Use
from ulpcheck.explain.parts import CONTRACTION, DIVIDE, NAMES, PRECISE, switch
from ulpcheck.explain.speed import REPEATS, ROUNDS, Gain, Speedup
from ulpcheck.frontends.protocol import Inlinable
from ulpcheck.model.location import Location
from ulpcheck.model.result import Report
from ulpcheck.report.tables import FAILING, MODE, REGIME, WHAT_HAPPENS, Column, Row
from ulpcheck.report.terminal import run
from ulpcheck.report.terminal.layout import WIDTH, paragraph, table, wrap
from ulpcheck.report.terminal.origins import origin_lines
from ulpcheck.report.wording import numbers
from ulpcheck.report.wording.commands import command
from ulpcheck.report.wording.examples import shown_example, what_happens
from ulpcheck.report.wording.notes import formula_note
from ulpcheck.report.wording.results import coverage, largest
from ulpcheck.report.wording.text import listed, printable

_MOST_NAMES = 4
_MOST_LINES = 6
_SHORTEST_SOURCE = 40
_NO_GAIN = "no measurable gain"


def _section(title: str, lines: Sequence[Text]) -> list[Text]:
    return [Text(), *paragraph(title, "bold"), *lines] if lines else []


def _cause(found: blame.Blame, blames: Sequence[blame.Blame]) -> str:
    names = [NAMES.get(part, part) for part in found.parts]
    if found.how == blame.How.ALWAYS:
        # A mode may have source or macros of its own, so precise mode need not fail with it.
        others = (b.mode for b in blames if b.regime.name == found.regime.name and b is not found)
        own = "fails in precise too" if "precise" in others else "the code itself, not a flag"
        return f"{own}; worse with {listed(names)}" if names else own
    if found.how == blame.How.ALONE:
        return f"{listed(names)}, each alone" if len(names) > 1 else listed(names)
    if found.how == blame.How.TOGETHER:
        return f"{listed(names)}, only together"
    return "contraction is off" if found.how == blame.How.UNFUSED else "-"


def _blames(explanation: Explanation) -> list[Text]:
    results = {mode.result.mode: mode.result for mode in explanation.modes}
    has_causes = explanation.effects or explanation.by_settings
    rows = []
    for found in explanation.blames:
        example = shown_example(found.regime)
        happens = what_happens(results[found.mode], example) if example else ""
        row: Row = {
            MODE: printable(found.mode),
            REGIME: printable(found.regime.name),
            FAILING: numbers.share(found.regime),
            WHAT_HAPPENS: happens,
        }
        if has_causes:
            row[Column("cause")] = _cause(found, explanation.blames)
        rows.append(row)
    lines = table(rows)
    if any(CONTRACTION in found.parts for found in explanation.blames):
        note = "Precise mode contracts too. Contraction is judged against --fmad=false."
        lines += paragraph(note, "dim")
    return _section("What fails, and why" if has_causes else "What fails", lines)


def _origins(explanation: Explanation, options: Sequence[str]) -> list[Text]:
    results = [mode.result for mode in explanation.modes]
    lines = origin_lines(explanation.origins, explanation.unexplained, results)
    if explanation.origins and not explanation.kernel.rows:
        # Never wrapped, so that it can be copied.
        lines.append(Text(f"Try it: {command('fix', explanation.kernel, *options)}"))
    return _section("Where the error is born", lines)


def _instructions(uses: Iterable[Use]) -> str:
    """List instructions with their counts: first those that approximate, then those that round."""
    counts: Counter[str] = Counter()
    for use in sorted(uses, key=lambda u: (not _approximates(u), not u.precision)):
        counts[use.instruction] += use.count
    names = [f"{name} ×{count}" if count > 1 else name for name, count in counts.items()]
    rest = sum(list(counts.values())[_MOST_NAMES:])
    text = printable(", ".join(names[:_MOST_NAMES])) or "-"
    return f"{text} and {rest} more" if rest else text


def _approximates(use: Use) -> bool:
    return ".approx" in use.instruction or ".full" in use.instruction


def _source(place: Location) -> str:
    if not place.file:
        return "no source line"
    at = "" if place.file == "expr" else f"{place.file}:{place.line} "
    text, room = " ".join(place.text.split()), max(WIDTH - 4 - len(at), _SHORTEST_SOURCE)
    return printable(at + (text if len(text) <= room else f"{text[: room - 1]}…")).strip()


def _indented(text: str, depth: int, style: str = "") -> list[Text]:
    first, *rest = wrap(text, WIDTH - depth - 2)
    margin = " " * depth
    return [Text(margin + first, style), *(Text(f"{margin}  {line}", style) for line in rest)]


def _omitted(count: int) -> list[Text]:
    more = counted(count - _MOST_LINES, "more line")
    return _indented(f"{more}; --json has them all", 2, "dim") if count > _MOST_LINES else []


def _effects(explanation: Explanation) -> list[Text]:
    lines = []
    blamed = {part for found in explanation.blames for part in found.parts}
    for effect in explanation.effects:
        if not effect.changes:
            continue
        title = f"{NAMES[effect.part]} ({switch(effect.part)})"
        if effect.part not in blamed:
            added = _instructions(use for change in effect.changes for use in change.added)
            lines += _indented(f"{title} brings {added}", 0)
            continue
        lines += _indented(title, 0, "red")
        for change in effect.changes[:_MOST_LINES]:
            lines += _indented(_source(change.place), 2)
            for sign, uses in (("-", change.removed), ("+", change.added)):
                if uses:
                    lines += _indented(f"{sign} {_instructions(uses)}", 4)
        lines += _omitted(len(effect.changes))
        if effect.part == DIVIDE and any("div.approx" in line.plain for line in lines):
            note = "Without --use_fast_math, that flag gives div.full, which has the full range."
            lines += _indented(note, 2, "dim")
    if idle := [NAMES[effect.part] for effect in explanation.effects if not effect.changes]:
        lines += paragraph(f"No instruction changes with {listed(idle)}.", "dim")
    return _section("What each part of fast math does to precise mode's code", lines)


def _code(mode: ModeCode) -> list[Text]:
    lines = []
    telling = sorted(mode.uses, key=lambda use: not _approximates(use))
    places = list(dict.fromkeys(use.place for use in telling))
    for place in sorted(places[:_MOST_LINES], key=lambda place: (place.file, place.line)):
        lines += _indented(_source(place), 2)
        lines += _indented(_instructions(use for use in mode.uses if use.place == place), 4)
    return _section(f"The code of {printable(mode.result.mode)}", lines + _omitted(len(places)))


def _half(mode: ModeCode, half: HalfArithmetic) -> str:
    narrow = [use for use in mode.uses if use.precision.endswith("f16")]
    wide = [use for use in mode.uses if use.precision and use not in narrow]
    wider = listed(sorted({use.precision.replace("f", "float") for use in wide}))
    places = listed(list(dict.fromkeys(_source(use.place) for use in wide if use.place.file)), 3)
    widened = f"in {wider} ({_instructions(wide)})" + (f", from {places}" if places else "")
    halved = f"in half precision ({_instructions(narrow)})"
    return {
        HalfArithmetic.HALF: f"the arithmetic really is {halved}.",
        HalfArithmetic.WIDENED: f"all the arithmetic is done {widened}.",
        HalfArithmetic.MIXED: f"part is {halved}, and part {widened}.",
        HalfArithmetic.NONE: "it does no arithmetic that rounds.",
    }[half]


def _halves(explanation: Explanation) -> list[Text]:
    modes: dict[str, list[str]] = {}
    for mode in explanation.modes:
        if mode.half:
            modes.setdefault(_half(mode, mode.half), []).append(printable(mode.result.mode))
    sentences = (f"In {listed(names)}, {text}" for text, names in modes.items())
    return _section("Half precision", [line for text in sentences for line in paragraph(text)])


def speedup_text(speedup: Speedup) -> str:
    spread = f"({speedup.low:.2f} to {speedup.high:.2f})"
    return f"{speedup.median:.2f}× {spread}" if speedup.measurable else f"{_NO_GAIN} {spread}"


def _speeds(explanation: Explanation) -> list[Text]:
    gains = [(f"{NAMES[e.part]} alone", e.gain) for e in explanation.effects]
    switchable = bool(explanation.effects)
    for index, mode in enumerate(explanation.modes):
        is_base = not mode.result.build.mode.flags if switchable else not index
        if not is_base:
            gains.append((f"mode {printable(mode.result.mode)}", mode.gain))
    rows: list[Row] = [
        {
            Column("choice"): name,
            Column("memory-bound"): speedup_text(gain.memory_bound),
            Column("compute-bound"): speedup_text(gain.compute_bound),
        }
        for name, gain in gains
        if gain
    ]
    if not rows:
        return []
    base = "precise mode" if switchable else printable(explanation.modes[0].result.mode)
    loops = isinstance(explanation.kernel.builds[0].source, Inlinable)
    how = f"{REPEATS} evaluations in registers" if loops else "arrays that stay in cache"
    note = f"Medians of {ROUNDS} rounds, with the 10th to 90th percentile. Compute-bound: {how}."
    if any(effect.part == CONTRACTION and effect.gain for effect in explanation.effects):
        note += " Contraction is set against --fmad=false."
    if any(effect.part == DIVIDE and effect.gain for effect in explanation.effects):
        note += " The divide alone is that of --prec-div=false."
    lines = [*table(rows), *paragraph(note, "dim")]
    return _section(f"Speed-up over {base}", lines)


def _gain_sentence(gain: Gain) -> str:
    memory, compute = gain.memory_bound, gain.compute_bound
    if not (memory.measurable or compute.measurable):
        return f"It has {_NO_GAIN} over precise mode."
    return (
        f"Over precise mode: {speedup_text(compute)} when compute-bound, and "
        f"{speedup_text(memory)} when memory-bound."
    )


def _choice_of_mode(explanation: Explanation) -> list[str]:
    passing = [printable(mode.result.mode) for mode in explanation.modes if mode.result.passed]
    return [
        f"Within budget: {listed(passing)}." if passing else "No mode stays within budget.",
        "This kernel is not compiled with CUDA's flags, so the parts of fast math cannot be "
        "switched here. Declare a mode for each build that you want compared.",
    ]


def advice_text(explanation: Explanation) -> list[str]:
    advice = explanation.advice
    if not (explanation.effects or explanation.by_settings):
        return _choice_of_mode(explanation)
    if not advice:
        always = (
            found.regime.name for found in explanation.blames if found.how == blame.How.ALWAYS
        )
        names = listed([printable(name) for name in dict.fromkeys(always)], 6)
        return [
            "No set of flags that was tried stays within budget"
            + (f": whatever the flags, it fails in {names}." if names else "."),
            "Change the code, narrow its `range`, or accept a regime with a `reason`.",
        ]
    result = advice.result
    flags = printable(" ".join(advice.flags))
    choice = f"Build with {flags}" if advice.parts != PRECISE else "Build in precise mode"
    kind = "fastest" if advice.gain else "most relaxed"
    sentences = [
        choice,
        f"That is the {kind} set of flags that stays within budget ("
        f"{largest(result)}; {coverage(result)}).",
    ]
    if advice.is_precise and advice.parts != PRECISE:
        sentences[1] += " For this kernel it gives the same code as precise mode."
    if explanation.by_settings:
        sentences[1] += " Speed was not measured."
        sentences += map(printable, result.warnings)
    elif not advice.gain:
        sentences[1] += " Speed was not measured, since that needs a GPU."
    elif advice.parts != PRECISE:
        sentences[1] += f" {_gain_sentence(advice.gain)}"
    else:
        sentences[1] += f" The other sets that pass bring {_NO_GAIN}."
    if len({build.budgets for build in explanation.kernel.builds}) > 1:
        sentences[1] += f" The budgets are those of mode {printable(explanation.judged_as)}."
    return sentences


def _explanation(explanation: Explanation, options: Sequence[str]) -> list[Text]:
    results = [mode.result for mode in explanation.modes]
    notes = dict.fromkeys(
        f"{printable(own.mode)}: {printable(note)}"
        for own in results
        for note in (*own.broken_rules, *own.warnings)
    )
    listings = [] if explanation.effects else explanation.modes
    return [
        Text(),
        *run.summary(results),
        *(line for note in notes for line in paragraph(note)),
        *paragraph(formula_note(explanation.kernel)),
        *_blames(explanation),
        *_origins(explanation, options),
        *_effects(explanation),
        *(line for mode in listings for line in _code(mode)),
        *_halves(explanation),
        *_speeds(explanation),
        *_section("Advice", [line for t in advice_text(explanation) for line in paragraph(t)]),
    ]


def render(
    report: Report, explanations: Sequence[Explanation], options: Sequence[str] = ()
) -> list[Text]:
    """`options` are the words that `fix` needs, to have the same modes, inputs and budget."""
    lines = (line for own in explanations for line in _explanation(own, options))
    return [*run.heading(report), *lines]
