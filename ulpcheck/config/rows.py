"""The keys of a row kernel: `cols` and `shape`."""

from collections.abc import Mapping
from typing import Any

from ulpcheck.config import values
from ulpcheck.errors import UsageError, within
from ulpcheck.model.kernel import ARGUMENTS
from ulpcheck.model.rows import DEFAULT_COLS, MAX_COLS, OUT, PER_ROW, SHAPES, WHOLE, RowLayout
from ulpcheck.reference.definition import Reference

_MOST_LENGTHS = 64


def lengths(value: Any) -> tuple[int, ...]:
    """The value of `cols`."""
    words = [word for item in values.items(value) for word in values.words(item)]
    found = sorted({values.whole(1, MAX_COLS)(word) for word in words})
    if not 1 <= len(found) <= _MOST_LENGTHS:
        raise UsageError(f"expected 1 to {_MOST_LENGTHS} row lengths, such as 33,1024.")
    return tuple(found)


def shapes(value: Any) -> dict[str, str]:
    """The value of `shape`: a table, or words such as "y=cols" and "y=cols,z=rows,cols"."""
    if isinstance(value, Mapping):
        named = {name: ",".join(values.texts(shape)) for name, shape in value.items()}
    else:
        named = {}
        for word in (word for text in values.texts(value) for word in text.split(",")):
            name, equals, shape = word.partition("=")
            if equals:
                named[name] = shape
            elif named:
                named[list(named)[-1]] += f",{word}"
            else:
                raise UsageError(f'expected NAME=SHAPE, such as y=cols or out=rows, not "{word}".')
    return {
        values.choice(*ARGUMENTS, OUT)(name): values.choice(*SHAPES)("".join(shape.split()))
        for name, shape in named.items()
    }


def _result_shape(layout: RowLayout) -> str:
    """The shape that the reference gives its result."""
    with within("ref"):
        widths = {layout.width(OUT, cols) for cols in layout.cols}
    if layout.cols == (1,):
        return layout.shapes[OUT]
    return PER_ROW if widths == {1} else WHOLE


def row_layout(
    cols: tuple[int, ...] | None,
    given: Mapping[str, str] | None,
    arguments: tuple[str, ...],
    reference: Reference | None,
) -> RowLayout | None:
    """The layout of a kernel that has `cols` or whose reference reduces. Any other has none."""
    if cols is None and not (reference and reference.reduces):
        if given:
            raise UsageError("only a row kernel has a `shape`. Give it `cols`, such as 1024.")
        return None
    given = given or {}
    for name in given.keys() - {*arguments, OUT}:
        raise UsageError(f"there is a shape for {name}, which is not an argument of this kernel.")
    if given.get("x", WHOLE) != WHOLE:
        raise UsageError("x holds the rows, so its shape is rows,cols. Call this argument y.")
    named = {name: given.get(name, WHOLE) for name in (*arguments, OUT)}
    layout = RowLayout(cols or DEFAULT_COLS, named, cols is None, reference)
    if reference:
        named[OUT] = _result_shape(layout)
        if given.get(OUT, named[OUT]) != named[OUT]:
            raise UsageError(
                f"`shape` has out={given[OUT]}, but the reference's result has the shape "
                f"{named[OUT]}. Leave that shape out, or change the reference."
            )
    elif named[OUT] not in (WHOLE, PER_ROW):
        raise UsageError("each row has results of its own, so out's shape is rows,cols or rows.")
    return layout
