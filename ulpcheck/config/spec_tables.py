"""Reads the tables of published bounds in specs/."""

import functools
import tomllib

from ulpcheck.config import values
from ulpcheck.config.cases import pick, read_cases
from ulpcheck.config.keys import Table, checked, keys_of
from ulpcheck.config.settings import BOUND_KEYS, Limit, Limits
from ulpcheck.config.spec_function import FOLDER
from ulpcheck.floats.dtypes import Dtype

Bounds = dict[str, Limit]  # By metric.


@functools.cache
def spec_document(spec: str) -> Table:
    file = FOLDER / f"{spec.removesuffix('-precise')}.toml"
    return tomllib.loads(file.read_text(encoding="utf-8"))


def row_bounds(row: Table, dtype: Dtype) -> Bounds:
    """The bounds of a function's row, or of one of its clauses."""
    written = {key: row[key] for key in BOUND_KEYS if key in row}
    return Limits(**checked(written, keys_of(Limits), "The spec")).bounds(dtype)


def clause_condition(clause: Table, dtype: Dtype) -> str:
    return pick(read_cases(clause["where"], values.text), dtype) or ""
