"""The report of `ulpcheck doctor`."""

import dataclasses
from typing import Any

from rich.text import Text

from ulpcheck.model.machine import Checkup
from ulpcheck.report.as_json import SCHEMA
from ulpcheck.report.tables import Cell, Column, Row, Verdict
from ulpcheck.report.terminal.layout import table
from ulpcheck.report.wording.text import printable

_STATES: dict[bool | None, Cell] = {
    True: Verdict("ok", "pass"),
    False: Verdict("no", "known"),
    None: "-",
}


def checkup_document(checkup: Checkup) -> dict[str, Any]:
    return {"schema": SCHEMA, **dataclasses.asdict(checkup)}


def render_checkup(checkup: Checkup) -> list[Text]:
    rows: list[Row] = [
        {
            Column("part"): part.name,
            Column("works"): _STATES[part.works],
            Column("detail"): printable(part.detail),
        }
        for part in checkup.parts
    ]
    verdict = f"Compiled kernels will run on the {checkup.backend} backend."
    if not checkup.backend:
        verdict = "Compiled kernels cannot run here. --python and `ulpcheck judge` still can."
    return [*table(rows), Text(), Text(verdict)]
