"""Values that differ by dtype or by mode, such as max_ulp = { f32 = 2, fast = 8 }."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar, cast

from ulpcheck.errors import UsageError, suggest
from ulpcheck.floats.dtypes import DTYPES, Dtype, find_dtype

T = TypeVar("T")


@dataclass(frozen=True)
class ByCase(Generic[T]):
    """A value for each of some dtypes and modes, and perhaps for "default"."""

    cases: "Mapping[str, T | ByCase[T]]"


Cases: TypeAlias = T | ByCase[T] | None


def read_cases(value: Any, check: Callable[[Any], T]) -> T | ByCase[T]:
    """Check one value, or each value in a table of cases."""
    if not isinstance(value, Mapping):
        return check(value)
    names: dict[str, Any] = {case: getattr(find_dtype(case), "name", case) for case in value}
    return ByCase({names[case]: read_cases(item, check) for case, item in value.items()})


def pick(value: Cases[T], dtype: Dtype, mode: str = "") -> T | None:
    """The value for this dtype and mode, or None."""
    if not isinstance(value, ByCase):
        return value
    # A mode's entry is the exception that a user writes beside the dtypes' entries.
    for case in (mode, dtype.name, "default"):
        if (found := pick(value.cases.get(case), dtype, mode)) is not None:
            return cast(T, found)
    return None


def every_value(value: object) -> Iterator[object]:
    """Each single value that a key holds, in any list and for any dtype and mode."""
    if isinstance(value, tuple | ByCase):
        for item in value.cases.values() if isinstance(value, ByCase) else value:
            yield from every_value(item)
    else:
        yield value


def check_cases(value: object, modes: Collection[str]) -> None:
    """Refuse an entry for a dtype or mode that does not exist: it would silently never apply."""
    if isinstance(value, ByCase):
        known = [*DTYPES, *modes, "default"]
        for case, item in value.cases.items():
            if case not in known:
                raise UsageError(f'"{case}" is no dtype or mode. {suggest(case, known)}')
            check_cases(item, modes)
