"""The HTML report: one page, with no script, that loads nothing."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.result import Report
from ulpcheck.report import tables, wording
from ulpcheck.report.conclusion import conclusion
from ulpcheck.report.html.plot import plots
from ulpcheck.report.status import Standing, findings, passes, standings
from ulpcheck.report.tables import Table
from ulpcheck.report.wording import printable

_MANY_RESULTS = 48  # Past this, what passes is folded away, and only failing regimes are listed.
_LONG_CELL = 12  # Characters. In the summary, longer text may wrap.

_MARKS = {"pass": "✓", "known": "△", "fail": "✕"}

_HEAD = (
    '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">"
    '<link rel="icon" href="data:,">'
)
_HATCH = (
    '<svg class="defs" aria-hidden="true"><pattern id="hatch" width="3" height="4" '
    'patternUnits="userSpaceOnUse"><rect width="3" height="4"/>'
    '<path d="M-3 4L3-4M0 4L3 0M0 8L6 0"/></pattern></svg>'
)
_KEYS = {
    "within budget": '<path class="within" d="M0 1h18v10H0z"/>',
    "over budget": '<path class="over" d="M0 1h18v10H0z"/>',
    "budget, where it is in ULP or a distance": '<path class="budget" d="M0 6h18"/>',
    "where a regime fails": '<path class="fail" d="M0 4h18v4H0z"/>',
}


def _text(text: str) -> str:
    return escape(printable(text))


def _paragraphs(texts: Sequence[str], kind: str = "") -> str:
    return "".join(f'<p class="{kind}">{_text(text)}</p>' for text in texts if text)


def _command(command: str) -> str:
    return f"<pre>{_text(command)}</pre>" * bool(command)


def _badge(standing: Standing) -> str:
    status = standing.status
    return f'<span class="badge {status}">{_MARKS[status]} {standing.verdict}</span>'


def _markup_table(table: Table, rows: Sequence[Sequence[str]]) -> str:
    right = table.right

    def line(tag: str, cells: Sequence[str]) -> str:
        starts = (f"<{tag}{' class=n' * (i in right)}>" for i in range(len(cells)))
        return "<tr>" + "".join(start + cell for start, cell in zip(starts, cells, strict=True))

    body = "".join(line("td", row) for row in rows)
    return f'<div class="scroll"><table>{line("th", table.header)}{body}</table></div>'


def _table(table: Table) -> str:
    return _markup_table(table, [[escape(cell) for cell in row] for row in table.rows])


def _summary(chosen: Sequence[Standing], cards: Sequence[tuple[str, str]]) -> str:
    table = tables.summary(chosen)
    anchors = {key: number for number, key in enumerate(cards)}
    rows = [
        (
            f'<a href="#k{anchors[own.result.kernel, own.result.dtype]}">{escape(row[0])}</a>',
            *(f"<div>{escape(c)}</div>" if len(c) > _LONG_CELL else escape(c) for c in row[1:-1]),
            _badge(own),
        )
        for row, own in zip(table.rows, chosen, strict=True)
    ]
    return _markup_table(table, rows) if rows else ""


def _finding(finding: Finding) -> str:
    return (
        f'<li class="{finding.level}"><b>{finding.level.capitalize()}</b> '
        f'<span class="small">{escape(tables.finding_place(finding))}</span>'
        f"{_paragraphs([finding.text])}{_command(finding.command)}</li>"
    )


def _details(standing: Standing, every_regime: bool) -> str:
    result = standing.result
    failing = tables.failing_regimes(standing)
    safe, command = tables.advice(standing)
    body = (
        _table(failing) * bool(failing.rows)
        + _paragraphs(tables.regime_legend(result), "small")
        + _paragraphs([safe])
        + _paragraphs(wording.notes(result), "warning")
        + _command(command)
    )
    mode = _text(result.mode)
    html = f"<h3>{mode}</h3>{body}" * bool(body)
    if every_regime:
        regimes = _table(tables.every_regime(result))
        html += (
            f'<details class="more"><summary>Every regime in {mode}</summary>{regimes}</details>'
        )
    return html


def _figure(standing: Standing, plot: str) -> str:
    result = standing.result
    facts = (
        f"max ULP {wording.largest_error(result)} · budget {wording.budget(result)} · "
        f"{wording.coverage(result)}"
    )
    return (
        f"<figure><figcaption><b>{_text(result.mode)}</b> {_badge(standing)}"
        f'<span class="small">{escape(facts)}</span></figcaption>{plot}</figure>'
    )


def _card(number: int, modes: Sequence[Standing], many: bool) -> str:
    first = modes[0].result
    is_open = not many or any(standing.status == "fail" for standing in modes)
    reference = getattr(first.definition.reference, "text", "")
    about = first.dtype + f" · against {reference}" * bool(reference)
    figures = "".join(_figure(*pair) for pair in zip(modes, plots(modes), strict=True))
    return (
        f'<details class="card"{" open" * is_open}><summary><h2>{_text(first.kernel)}</h2> '
        f'<span class="small">{_text(about)}</span></summary>'
        f'<div class="plots" id="k{number}">{figures}</div>'
        f"{''.join(_details(standing, not many) for standing in modes)}</details>"
    )


def _body(report: Report, gate: Gate | None) -> Iterator[str]:
    status, word = ("pass", "pass") if passes(report, gate) else ("fail", "FAIL")
    yield f'<header><h1>ulpcheck <span class="badge {status}">{_MARKS[status]} {word}</span></h1>'
    yield _paragraphs([conclusion(report, gate)], "lead")
    yield _paragraphs([wording.heading(report), report.environment.note], "small") + "</header>"
    if found := findings(gate):
        yield f'<ul class="findings">{"".join(map(_finding, found))}</ul>'
    every = standings(report.results, gate)
    if not every:
        return
    many = len(every) > _MANY_RESULTS
    cards: dict[tuple[str, str], list[Standing]] = {}
    for standing in every:
        cards.setdefault((standing.result.kernel, standing.result.dtype), []).append(standing)
    folded = [standing for standing in every if many and standing.status != "fail"]
    shown = [standing for standing in every if not many or standing.status == "fail"]
    yield f'<section class="card summary">{_summary(shown, list(cards))}'
    if folded:
        title = f"<summary>Results that pass: {len(folded)}</summary>"
        yield f'<details class="more">{title}{_summary(folded, list(cards))}</details>'
    yield _paragraphs(tables.summary_legend(report.results), "small") + "</section>"
    keys = (
        f'<span><svg width="18" height="12">{s}</svg>{name}</span>' for name, s in _KEYS.items()
    )
    yield f'<p class="legend"><b>Largest error in ULP, against x</b>{"".join(keys)}</p>'
    yield from (_card(number, modes, many) for number, modes in enumerate(cards.values()))


def page_text(report: Report, gate: Gate | None = None) -> str:
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    title = f"ulpcheck: {'pass' if passes(report, gate) else 'FAIL'}"
    body = "\n".join(_body(report, gate))
    return (
        f"{_HEAD}<title>{title}</title>\n<style>\n{style}</style></head>\n"
        f"<body>{_HATCH}<main>\n{body}\n</main></body></html>\n"
    )
