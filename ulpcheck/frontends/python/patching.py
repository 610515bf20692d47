"""Replaces a library's attributes for a while. Triton and Numba have no public way in."""

import contextlib
from collections.abc import Iterator

_ABSENT = object()


@contextlib.contextmanager
def replaced(owner: object, **attributes: object) -> Iterator[None]:
    """Give a module, class or object these attributes until the block ends."""
    before = {name: vars(owner).get(name, _ABSENT) for name in attributes}
    for name, value in attributes.items():
        setattr(owner, name, value)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, value)
