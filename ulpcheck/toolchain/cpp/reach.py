"""Finds the declarations that some code needs, and leaves the others out.

A name reaches every declaration of that name, in any namespace: all overloads and all
specializations. The compiler therefore chooses among the same candidates as in the whole file.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from ulpcheck.toolchain.cpp.outline import Declaration, Kind
from ulpcheck.toolchain.cpp.tokens import Token, is_directive

# A range-based `for` and a structured binding call these without naming them.
_IMPLICIT = ("begin", "end", "get")


def words_in(tokens: Sequence[Token], span: range) -> list[str]:
    return [token.text for token in tokens[span.start : span.stop]]


def _used(tokens: Sequence[Token], declaration: Declaration) -> set[str]:
    words = set()
    for token in tokens[declaration.span.start : declaration.span.stop]:
        if is_directive(token):  # As in `#pragma unroll kSteps`.
            words.update(token.text.replace("(", " ").replace(")", " ").split())
        else:
            words.add(token.text)
    return words


def _is_specialization(tokens: Sequence[Token], declaration: Declaration) -> bool:
    if declaration.template is None:
        return False
    after_name = words_in(tokens, range(declaration.name_at + 1, declaration.name_at + 2))
    return not declaration.template or after_name == ["<"]


def _only_checks(tokens: Sequence[Token], declaration: Declaration) -> bool:
    """Whether it is a static_assert or an explicit instantiation, which change no other code."""
    words = words_in(tokens, declaration.span[:2])
    is_instantiation = "template" in words and "<" not in words and declaration.template is None
    return words[0] in ("static_assert", "_Static_assert") or is_instantiation


def reached(
    tokens: Sequence[Token], declarations: Sequence[Declaration], roots: Iterable[str]
) -> list[Declaration]:
    """The declarations that the names in `roots` lead to, and those that act without being named.

    The latter are `using namespace`, operators, and specializations of a library's templates.
    One that is for a class of the user's is kept only if that class is.
    """
    candidates = [each for each in declarations if not _only_checks(tokens, each)]
    primary = [each for each in candidates if not _is_specialization(tokens, each)]
    own_names = {each.name for each in primary}
    classes = {each.name for each in primary if each.kind is Kind.CLASS}
    by_name = defaultdict(list)
    unnamed = []  # Each with the classes that it waits for.
    for each in candidates:
        for name in each.names:
            by_name[name].append(each)
        if not each.names or each.name.startswith("operator") or each.name not in own_names:
            end = each.body.start if each.body else each.span.stop
            signature = set(words_in(tokens, each.parameters or range(each.name_at, end)))
            shadowed = words_in(tokens, each.template or range(0))
            unnamed.append((each, (signature & classes).difference(shadowed)))
    kept: set[Declaration] = set()
    seen: set[str] = set()
    names = {*roots, *_IMPLICIT}
    while names:
        seen |= names
        found = {each for name in names for each in by_name.get(name, ())}
        found |= {each for each, needed in unnamed if not needed or needed & seen}
        names = {name for each in found - kept for name in _used(tokens, each)} - seen
        kept |= found
    return [each for each in declarations if each in kept]


def kept_indices(
    tokens: Sequence[Token], declarations: Sequence[Declaration], kept: Collection[Declaration]
) -> Iterator[int]:
    """The tokens of the kept declarations, and all between declarations: namespaces, directives."""
    wanted, done = set(kept), 0
    for each in declarations:
        if each not in wanted:
            yield from range(done, each.span.start)
            done = each.span.stop
    yield from range(done, len(tokens))


def keeping(
    tokens: Sequence[Token], declarations: Sequence[Declaration], kept: Collection[Declaration]
) -> list[Token]:
    """The tokens without the declarations that are not in `kept`."""
    return [tokens[at] for at in kept_indices(tokens, declarations, kept)]
