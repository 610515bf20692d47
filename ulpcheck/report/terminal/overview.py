"""The short form of a report on many kernels: the worst findings, and a line for each failure."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from ulpcheck.errors import counted
from ulpcheck.model.harm import result_harm, worst_first
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Example, Result
from ulpcheck.report import tables
from ulpcheck.report.alike import alike_groups, worst_of
from ulpcheck.report.status import ResultStatus, by_kernel
from ulpcheck.report.tables import DTYPE, EXACT, GOT, KERNEL, MODE, WHAT_HAPPENS, Column, Row
from ulpcheck.report.terminal.layout import BLANK, WIDTH, paragraph, table
from ulpcheck.report.wording import examples, numbers, results
from ulpcheck.report.wording.commands import eval_command
from ulpcheck.report.wording.notes import Note, notes_on
from ulpcheck.report.wording.rows import row_condition, tried_noun
from ulpcheck.report.wording.text import brief, listed, printable

MOST_FINDINGS = 5
_WIDEST_TITLE = 36  # A longer one does not push the other lines' regimes to the right.
_WHEN = Column("when")


def _when(kernel: Kernel, example: Example) -> str:
    if example.row:
        return row_condition(example.row).removeprefix("when ")
    return f"{', '.join(kernel.arguments)} = {numbers.point(kernel, example)}"


def _finding(group: Sequence[ResultStatus]) -> Row:
    result = worst_of(group).result
    example = worst_first(result)[0].gravest
    assert example is not None
    got, exact = numbers.got_and_exact(example)
    return {
        KERNEL: brief(result.kernel),
        DTYPE: result.dtype,
        MODE: results.modes([own.result for own in group]),
        WHAT_HAPPENS: examples.what_goes_wrong(result, example),
        GOT: got,
        EXACT: exact,
        _WHEN: _when(result.definition, example),
    }


def _with_the_same_finding(modes: Sequence[ResultStatus]) -> list[ResultStatus]:
    """Of a kernel's modes, the worst and any whose gravest failure reads the same."""
    failing = [own for own in modes if worst_first(own.result)]
    shown = [tables.without([_finding([own])], [MODE]) for own in failing]
    worst = shown[failing.index(worst_of(failing))] if failing else None
    return [own for own, row in zip(failing, shown, strict=True) if row == worst]


def findings_lines(every: Sequence[ResultStatus]) -> list[Text]:
    """The gravest failure of each of the few worst kernels, and a command that shows the first."""
    groups = [group for modes in by_kernel(every) if (group := _with_the_same_finding(modes))]
    if not groups:
        return []
    groups.sort(key=lambda group: result_harm(group[0].result), reverse=True)
    rows = [_finding(group) for group in groups[:MOST_FINDINGS]]
    lines = [BLANK, Text("What matters most", "bold"), *table(rows)]
    first = worst_of(groups[0]).result
    example = examples.shown_example(first)
    if example and (command := eval_command(first.definition, first.mode, example)):
        lines.append(Text(f"Try it: {command}"))
    return lines


def _flowed(start: str, items: Sequence[str], indent: int) -> list[Text]:
    """A list after a title, which breaks only between its items."""
    lines = [start]
    for item in [*(f"{item}," for item in items[:-1]), items[-1]]:
        if cell_len(lines[-1]) + 1 + cell_len(item) > WIDTH:
            lines.append(" " * indent)
        lines[-1] += f" {item}"
    return [Text(line) for line in lines]


def regimes_lines(every: Sequence[ResultStatus]) -> list[Text]:
    """Each result's failing regimes, with the share of their inputs that fail."""
    groups = [group for group in alike_groups(every) if worst_first(group[0].result)]
    if not groups:
        return []
    titles = [results.title(*(own.result for own in group)) for group in groups]
    width = min(max(map(cell_len, titles)), _WIDEST_TITLE)
    lines = [BLANK, Text("Failing regimes, worst first, and how much of each fails", "bold")]
    for title, group in zip(titles, groups, strict=True):
        result = worst_of(group).result
        noun = tried_noun(result.definition)
        items = [f"{printable(r.name)} {numbers.share(r, noun)}" for r in worst_first(result)]
        lines += _flowed(title + " " * max(width + 1 - cell_len(title), 1), items, width + 1)
    return lines


def _named(chosen: Sequence[Result], every: Sequence[Result]) -> str:
    """Name results by their kernels, with a dtype or mode only where others are not meant."""
    keys = {(own.kernel, own.dtype, own.mode) for own in chosen}
    if len(keys) == len(every):
        return "Every result"
    rest = [own for own in every if (own.kernel, own.dtype, own.mode) not in keys]

    def name(result: Result) -> str:
        others = [own for own in rest if own.kernel == result.kernel]
        if any(own.dtype == result.dtype for own in others):
            return results.title(result)
        return f"{brief(result.kernel)} · {result.dtype}" if others else brief(result.kernel)

    names = list(dict.fromkeys(map(name, chosen)))
    return listed(names, most=len(names))


def notes_lines(chosen: Sequence[Result], shown: Sequence[Result]) -> list[Text]:
    """Each note once, after the results that it is about. A minor one gives only its gist."""
    about: dict[str, list[Result]] = {}
    every: list[tuple[Result, Note]] = [(own, note) for own in chosen for note in notes_on(own)]
    for result, note in sorted(every, key=lambda pair: bool(pair[1].gist)):
        own = about.setdefault(note.gist or note.text, [])
        if not own or own[-1] is not result:  # Two of a result's notes may have one gist.
            own.append(result)
    texts = [f"{_named(own, shown)}: {text}" for text, own in about.items()]
    lines = [line for text in texts for line in paragraph(text, "yellow")]
    return [BLANK, *lines] if lines else []


def left_out_count(shown: Sequence[Result]) -> list[Text]:
    """A line that says how much the builds went without, if anything."""
    items = {item for result in shown for item in result.left_out}
    headers = sum(item.startswith("header ") for item in items)
    parts = [counted(headers, "missing header")] if headers else []
    if len(items) > headers:
        parts.append("some of the files' other code")
    return (
        paragraph(f"Built without {listed(parts)}; --verbose says which.", "dim") if parts else []
    )
