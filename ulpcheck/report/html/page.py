"""The HTML report: one page, with no script, that loads nothing."""

import jinja2

from ulpcheck.model.gate import Gate
from ulpcheck.model.result import Report
from ulpcheck.report import tables
from ulpcheck.report.details import details
from ulpcheck.report.html.plot import plots
from ulpcheck.report.status import by_kernel, findings, passes, statuses
from ulpcheck.report.wording import numbers, results, skipped
from ulpcheck.report.wording.conclusion import conclusion
from ulpcheck.report.wording.text import printable

_MANY_RESULTS = 48  # Past this, what passes is folded away, and only failing regimes are listed.


def page_text(report: Report, gate: Gate | None = None) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ulpcheck.report.html", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(printable=printable)
    templates.globals.update(
        tables=tables, numbers=numbers, results=results, details=details, plots=plots
    )
    every = statuses(report.results, gate)
    cards = by_kernel(every)
    return templates.get_template("page.html").render(
        report=report,
        skipped=skipped,
        passed=passes(report, gate),
        conclusion=conclusion(report, gate),
        findings=findings(gate),
        every=every,
        many=len(every) > _MANY_RESULTS,
        cards=cards,
        anchors={(c[0].result.kernel, c[0].result.dtype): f"k{n}" for n, c in enumerate(cards)},
    )
