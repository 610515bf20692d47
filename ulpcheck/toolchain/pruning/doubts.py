"""Warns where a missing header, or a macro that NVRTC lacks, could change a kernel's code."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ulpcheck.toolchain.cpp.groups import UNNAMED, Group, Include
from ulpcheck.toolchain.cpp.outline import Declaration
from ulpcheck.toolchain.cpp.preprocess import NVCC, Preprocessor
from ulpcheck.toolchain.cpp.tokens import Token
from ulpcheck.toolchain.includes import stand_ins
from ulpcheck.toolchain.pruning import headers
from ulpcheck.toolchain.pruning.reading import Reading


def may_warn(texts: Sequence[str], *, by_nvcc: bool) -> bool:
    """A quick test of whether files that built whole could earn one of these warnings."""
    if any("__has_include" in text for text in texts):
        return True
    if by_nvcc:
        return False
    return any(NVCC in text for text in texts) or headers.names_a_stand_ins_macro(texts)


def _is_within(group: Group, tokens: Sequence[Token], span: range) -> bool:
    first, last = tokens[span.start], tokens[span.stop - 1]
    is_between = first.line < group.lines.start and group.lines.stop <= last.line
    return is_between and first.file == last.file == group.file


def _with_macros_behind(names: Iterable[str], state: Preprocessor) -> set[str]:
    """The names, and those in the definition of each that is a macro, and so on."""
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            if macro := state.macros.get(name):
                waiting += re.findall(r"\w+", macro.written)
    return found


def _groups_that_matter(
    reading: Reading, kept: Sequence[Declaration], tail: Sequence[Token]
) -> list[Group]:
    """The #if groups that are within the kept code, or around something that it depends on."""
    state, tokens = reading.state, reading.tokens
    used = [*tail, *(tokens[at] for each in kept for at in each.span)]
    lines = {(token.file, token.line) for token in used}
    # A macro that is undefined, or empty, leaves no trace in what it would have expanded to.
    names = {word for place in lines for word in state.words_on(*place)}
    names |= {name for token in used for name in (token.text, *token.expanded_from)}
    names = _with_macros_behind({*names, UNNAMED}, state)

    def holds_code(group: Group) -> bool:
        if any(_is_within(group, tokens, each.span) for each in kept):
            return True
        # The line after it counts too, since it may choose the next function's first words.
        near = range(group.lines.start, group.lines.stop + 1)
        if not (group.declared & names or any((group.file, n) in lines for n in near)):
            return False
        return not any(_is_within(group, tokens, each.span) for each in reading.declarations)

    def includes_own_header(group: Group) -> bool:
        """What a header in a branch that was not taken would define is not known."""
        return any(not headers.known_macros(h) and h not in stand_ins() for h in group.included)

    found = {each for each in state.groups if holds_code(each) or includes_own_header(each)}
    while True:  # One group may define the macro that another tests.
        names |= _with_macros_behind((name for each in found for name in each.tested), state)
        if not (more := {each for each in state.groups if each.defined & names} - found):
            return [each for each in state.groups if each in found]
        found |= more


def _named(includes: Sequence[Include]) -> str:
    return headers.some_of([headers.placed(each) for each in headers.once_each(includes)])


def sought_warnings(sought: Sequence[Include]) -> Iterator[str]:
    """A sentence on the headers that a __has_include did not find, if there are any."""
    if sought:
        yield (
            f"__has_include did not find {_named(sought)}, and that could change the kernel, and "
            "so the verdict. If your build finds it, give the folder with -I."
        )


def _on_missing(
    reading: Reading, groups: Sequence[Group], kept: Sequence[Declaration]
) -> Iterator[str]:
    state = reading.state
    doubtful = [each for each in state.missing if not headers.is_known(each)]
    tested: dict[str, str] = {}
    has_version = any(each.header == "cuda.h" for each in state.left_to_compiler)
    settled = {"CUDA_VERSION"} if has_version else set()
    for group in groups:
        for include in state.missing[: group.after]:
            for macro in sorted(group.unknown - settled):
                if headers.could_define(include, macro):
                    tested.setdefault(macro, f"{macro} ({group.file}:{group.lines.start})")
                    doubtful.append(include)
    empty: dict[str, str] = {}
    for token, at in reading.dropped:
        if any(at in each.span for each in kept):
            empty.setdefault(token.text, f"{token.text} ({token.file}:{token.line})")
    doubtful += [own for own in state.missing if any(headers.could_define(own, n) for n in empty)]
    if not doubtful:
        return
    sentences = [
        f"It was built without {_named(doubtful)}, which could not be found.",
        "A macro or an overload there could change the kernel, and so the verdict.",
    ]
    if tested:
        sentences.append(f"The kernel's code tests {headers.some_of(list(tested.values()))}.")
    if empty:
        sentences.append(f"Taken to be empty: {headers.some_of(list(empty.values()))}.")
    yield " ".join([*sentences, "Give the folder with -I."])


def warnings(reading: Reading, kept: Sequence[Declaration], tail: Sequence[Token]) -> Iterator[str]:
    """Sentences on what NVRTC lacked that could change the kernel's code, if there is any."""
    state = reading.state
    if not (state.missing or any(each.sought or NVCC in each.unknown for each in state.groups)):
        return
    for error in state.passed_errors:
        yield f"It was built in spite of {error}, which a missing header may have prevented."
    groups = _groups_that_matter(reading, kept, tail)
    yield from _on_missing(reading, groups, kept)
    yield from sought_warnings([own for group in groups for own in group.sought])
    if places := [f"{own.file}:{own.lines.start}" for own in groups if NVCC in own.unknown]:
        yield (
            f"The kernel's code tests {NVCC} ({headers.some_of(places)}), which NVRTC does not "
            f"define, so nvcc may compile other code. Use --compiler nvcc, or -D {NVCC}."
        )


def nvcc_warnings(
    reading: Reading, kept: Sequence[Declaration], tail: Sequence[Token]
) -> Iterator[str]:
    """The same for nvcc, which builds only if it finds every header that is included."""
    sought = (own for group in _groups_that_matter(reading, kept, tail) for own in group.sought)
    yield from sought_warnings(
        [own for own in sought if own.is_quoted or not headers.is_standard(own.header)]
    )
