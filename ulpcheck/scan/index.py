"""What one unit declares, as far as calling its functions needs to know."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from ulpcheck.scan.languages import Language
from ulpcheck.scan.signatures import Types
from ulpcheck.toolchain.cpp.functions import Function, functions, parameters_in
from ulpcheck.toolchain.cpp.outline import Declaration, Kind, with_members
from ulpcheck.toolchain.cpp.reach import words_in
from ulpcheck.toolchain.cpp.tokens import Token, is_name


class Index:
    def __init__(
        self, language: Language, tokens: Sequence[Token], declarations: Sequence[Declaration]
    ) -> None:
        self.language, self.tokens = language, tokens
        self.types = Types(language, tokens, declarations)
        every = list(with_members(declarations))
        self.classes = {(*own.scope, own.name): own for own in every if own.kind is Kind.CLASS}
        self._owners = {member: each for each in every for member in each.members}
        self.named_by_result = {own.name for own in every if self._hides_first_argument(own)}
        self.enumerators = {own.name: names for own in every if (names := self._enumerators(own))}
        self.functions = functions(tokens, declarations)
        self._prototypes = {
            self._signature(own)
            for own in every
            if own.kind is Kind.FUNCTION and not own.body
            if "__device__" in words_in(tokens, own.span)
        }
        self._callers: defaultdict[str, set[str]] = defaultdict(set)
        for each in self.functions:
            for word in set(words_in(tokens, each.declaration.body)):
                self._callers[word].update(() if each.owner else [each.name])
        self.cooperating = self._leading_to(filter(language.cooperation.fullmatch, self._callers))
        self.set_by_host = self._leading_to(own.name for own in declarations if self._is_unset(own))

    def owner_of(self, function: Function) -> Declaration | None:
        """The class that a function is a member of."""
        if not function.owner:
            return None
        return self._owners.get(function.declaration) or self.classes[function.scope]

    def _signature(self, function: Declaration) -> tuple[str, ...]:
        parameters = parameters_in(self.tokens, function.parameters)
        return function.name, *(each.type for each in parameters)

    def has_device_prototype(self, function: Function) -> bool:
        """Whether another declaration marks it as device code, so that its definition need not."""
        return self._signature(function.declaration) in self._prototypes

    def _enumerators(self, declaration: Declaration) -> list[str]:
        """An enum's values in order, with their scope. Any other declaration has none."""
        if not declaration.name or self.tokens[declaration.span.start].text != "enum":
            return []
        words = words_in(self.tokens, declaration.body)
        return [
            "::".join((*declaration.scope, declaration.name, word))
            for before, word in pairwise(words)
            if before in ("{", ",") and is_name(word)
        ]

    def _hides_first_argument(self, declaration: Declaration) -> bool:
        """Whether a function template's first argument cannot be deduced, as its result's type."""
        if declaration.kind is not Kind.FUNCTION or not declaration.template:
            return False
        first = parameters_in(self.tokens, declaration.template)[0]
        return first.name not in words_in(self.tokens, declaration.parameters)

    def _is_unset(self, declaration: Declaration) -> bool:
        """Whether it is a __constant__ variable with no value, which would be read as 0."""
        words = words_in(self.tokens, declaration.span) if declaration.kind is Kind.OTHER else []
        return "__constant__" in words and {"=", "{"}.isdisjoint(words)

    def _leading_to(self, start: Iterable[str]) -> set[str]:
        """The names, and the functions that use them at any depth."""
        found: set[str] = set()
        names = set(start)
        while names:
            found |= names
            names = {caller for name in names for caller in self._callers[name]} - found
        return {name for name in found if not name.startswith("operator")}
