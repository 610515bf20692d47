"""The report of `ulpcheck doctor`."""

import dataclasses
from typing import Any

from rich.text import Text

from ulpcheck.model.machine import Checkup
from ulpcheck.report.as_json import SCHEMA
from ulpcheck.report.terminal.columns import table
from ulpcheck.report.wording import printable

_STATES = {True: Text("ok", "green"), False: Text("no", "yellow"), None: Text("-")}


def checkup_document(checkup: Checkup) -> dict[str, Any]:
    return {"schema": SCHEMA, **dataclasses.asdict(checkup)}


def render_checkup(checkup: Checkup) -> list[Text]:
    rows = [(part.name, _STATES[part.works], printable(part.detail)) for part in checkup.parts]
    verdict = f"Compiled kernels will run on the {checkup.backend} backend."
    if not checkup.backend:
        verdict = "Compiled kernels cannot run here. --python and `ulpcheck judge` still can."
    return [*table(("part", "works", "detail"), rows), Text(), Text(verdict)]
