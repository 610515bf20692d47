"""The table of `ulpcheck list`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from rich.text import Text

from ulpcheck.config.file import Declaration
from ulpcheck.config.resolve import supports
from ulpcheck.floats.dtypes import ARITHMETIC_FLOATS, DTYPES
from ulpcheck.report.as_json import SCHEMA
from ulpcheck.report.tables import KERNEL, Column, Table, without
from ulpcheck.report.terminal.layout import paragraph, table
from ulpcheck.report.wording.text import listed, printable

_GROUP = Column("group")


def _entry(kernel: Declaration) -> dict[str, Any]:
    settings = kernel.settings
    possible = [dtype for dtype in ARITHMETIC_FLOATS if supports(kernel, dtype)]
    declared = settings.dtypes.result or [DTYPES["f32"]]
    texts = (settings.description, settings.ref, *settings.code.values())
    return {
        "name": kernel.name,
        "built_in": kernel.built_in,
        "dtypes": [dtype.name for dtype in (possible if kernel.built_in else declared)],
        "groups": list(dict.fromkeys(settings.group or ())),
        "description": next((text for text in texts if isinstance(text, str)), ""),
    }


def listing_document(kernels: Iterable[Declaration]) -> dict[str, Any]:
    return {"schema": SCHEMA, "kernels": [_entry(kernel) for kernel in kernels]}


def _section(title: str, entries: Sequence[dict[str, Any]]) -> list[Text]:
    """A titled table of kernels. Each is shown once, under the first of its groups."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for entry in entries:
        groups.setdefault(next(iter(entry["groups"]), "-"), []).append(entry)
    rows: Table = [
        {
            _GROUP: printable(group) if entry is members[0] else "",
            KERNEL: printable(entry["name"]),
            Column("dtypes"): " ".join(entry["dtypes"]),
            Column("what it computes"): printable(entry["description"]),
        }
        for group, members in groups.items()
        for entry in members
    ]
    if list(groups) == ["-"]:
        rows = without(rows, [_GROUP])
    return [Text(title, "bold"), *table(rows), Text()] if rows else []


def render_listing(document: dict[str, Any]) -> list[Text]:
    entries = document["kernels"]
    sizes = Counter(group for entry in entries for group in entry["groups"])
    groups = [f"{printable(group)} ({size})" for group, size in sorted(sizes.items())]
    return [
        *_section("Your kernels", [entry for entry in entries if not entry["built_in"]]),
        *_section("Built-in kernels", [entry for entry in entries if entry["built_in"]]),
        *paragraph(f"Groups among these: {listed(groups, most=100)}." if groups else ""),
        Text("`ulpcheck run NAME` audits a kernel or a group.", "dim"),
    ]
