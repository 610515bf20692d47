"""Names, lists and counts in plain English."""

from collections.abc import Sequence

LONGEST_NAME = 48


def printable(text: str) -> str:
    """Users' text on one line, with nothing that a terminal would obey."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in text)


def brief(name: str) -> str:
    """Shorten a name for a heading or a sentence. An --expr kernel's name may be very long."""
    text, half = printable(name), LONGEST_NAME // 2
    return text if len(text) <= LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def listed(words: Sequence[str], most: int = 12) -> str:
    """Join words as "a, b and c". Past `most` of them, the rest are counted."""
    shown = [*words[: most - 1], f"{len(words) - most + 1} more"] if len(words) > most else words
    if len(shown) <= 1:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"
