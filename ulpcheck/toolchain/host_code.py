"""Blanks out host functions, which NVRTC cannot compile and device code cannot call.

Whatever is in doubt stays. Directives and line numbers stay too.
"""

import re
from collections.abc import Iterable

from ulpcheck.toolchain.declarations import (
    Declaration,
    Kind,
    blank,
    declarations,
    directives,
    only_code,
)

_DEVICE_WORDS = ("__device__", "__global__", "__constant__", "constexpr", "consteval")


def device_words(sources: Iterable[str]) -> set[str]:
    """The words that may mark a function for the device: CUDA's, and macros that lead to them."""
    macros = []
    for text in sources:
        whole = text.encode(errors="replace")
        for found in declarations(text):
            if found.kind is Kind.MACRO:
                body = whole[found.span].decode()
                macros.append((found.name, set(re.findall(r"\w+", body))))
    words = set(_DEVICE_WORDS)
    while more := {name for name, body in macros if name not in words and body & words}:
        words |= more
    return words


def _is_host_function(found: Declaration, code: bytes, device: set[str]) -> bool:
    # All that is before the body counts, in case the grammar has run two declarations together.
    head = re.findall(r"\w+", code[found.span].partition(b"{")[0].decode())
    # A macro such as C10_HOST_DEVICE may come from a header that was not read.
    if any(word in device or word.endswith("_DEVICE") for word in (*found.qualifiers, *head)):
        return False
    if found.kind is Kind.PROTOTYPE:
        # `const float k(ONE);` is a constant, and `TRAIT(float);` a macro.
        words = set(found.qualifiers)
        is_constant = "const" in words and not words & {"*", "&"}
        return bool(words) and not is_constant
    return found.kind is Kind.FUNCTION


def host_functions(text: str, device: set[str]) -> list[Declaration]:
    """The functions that no word of `device` marks."""
    code = only_code(text)
    if code.count(b"{") != code.count(b"}"):
        return []  # The branches of an #if each open a brace, so no function's end is certain.
    return [found for found in declarations(text) if _is_host_function(found, code, device)]


def without_host_functions(text: str, device: set[str]) -> str:
    """The text with spaces in place of each host function."""
    whole = text.encode(errors="replace")
    kept = bytearray(whole)
    for found in host_functions(text, device):
        kept[found.span] = blank(whole[found.span])
    for directive in directives(text):
        kept[directive.start() : directive.end()] = directive[0]
    return kept.decode()
