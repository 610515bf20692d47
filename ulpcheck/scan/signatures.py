"""Tells which of a function's types are numbers, through typedefs and template parameters."""

import copy
import enum
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ulpcheck.errors import UsageError
from ulpcheck.frontends.compiled import BLOCK
from ulpcheck.scan.languages import Language
from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.functions import Parameter
from ulpcheck.toolchain.cpp.outline import Declaration, Kind, with_members
from ulpcheck.toolchain.cpp.reach import words_in
from ulpcheck.toolchain.cpp.tokens import Token, is_name, spelling, tokenize

_INTEGER = re.compile(
    r"u?(char|short|int|long)|(un)?signed|bool|u?int(8|16|32|64)_t|s?size_t|ptrdiff_t"
)
_VECTOR = re.compile(r"(?:packed_)?(.*[^\d]|.*16)([24])")
_NO_TYPE = re.compile(
    r"const|constexpr|volatile|static|inline|extern|friend|typename|struct|thread|device|constant"
    r"|threadgroup|kernel|__(host|device|global|forceinline|noinline|inline|restrict)(__)?"
    r"|__grid_constant__|__attribute__|__launch_bounds__"
)
INDEX_TYPE = re.compile(r"idx|index|offset|size", re.IGNORECASE)
_BLOCK_SIZE = re.compile(r"k?_?(block(_?size|_?dim)?|(n|num)?_?threads\w*)", re.IGNORECASE)
_MOST_ENUMERATORS = 4
_MOST_FREE_SWITCHES = 2  # These are tried in every combination.
_MOST_ALIASES = 16  # One that leads to another, and so on.


class Form(enum.Enum):
    FLOAT = enum.auto()
    INTEGER = enum.auto()
    VOID = enum.auto()
    OTHER = enum.auto()


@dataclass(frozen=True)
class Type:
    form: Form  # Of one element, for a pointer or a vector.
    name: str = ""
    dtype: str = ""  # Of a float.
    lanes: int = 1
    is_pointer: bool = False
    is_reference: bool = False
    is_const: bool = False

    @property
    def is_number(self) -> bool:
        """Whether a function gets or gives one number by it."""
        is_value = not self.is_pointer and (self.is_const or not self.is_reference)
        return is_value and self.lanes == 1 and self.form in (Form.FLOAT, Form.INTEGER)


def _aliases(tokens: Sequence[Token], declarations: Sequence[Declaration]) -> dict[str, str]:
    found = {}
    for each in declarations:
        first = tokens[each.span.start].text
        if each.kind is not Kind.OTHER or not each.name or each.body:
            continue
        if first == "typedef" and each.name_at == each.span.stop - 2:
            found[each.name] = spelling(tokens[each.span.start + 1 : each.name_at])
        elif first == "using" and "=" in words_in(tokens, each.span):
            found[each.name] = spelling(tokens[each.name_at + 2 : each.span.stop - 1])
    return found


class Types:
    """The types of one unit."""

    def __init__(
        self, language: Language, tokens: Sequence[Token], declarations: Sequence[Declaration]
    ) -> None:
        self._language, self._tokens = language, tokens
        self._aliases = _aliases(tokens, list(with_members(declarations)))
        self._aliases |= _aliases(tokens, declarations)

    def within(self, members: Sequence[Declaration]) -> "Types":
        """The types as a class sees them, whose own aliases come before those of others."""
        if not (own := _aliases(self._tokens, members)):
            return self
        inner = copy.copy(self)
        inner._aliases = self._aliases | own
        return inner

    def read(self, text: str, bound: Mapping[str, str], depth: int = 0) -> Type:
        """The type that a declaration's words give. `bound` has the template's arguments."""
        code = Brackets(tokenize(re.sub(r"\[ ?\[.*?\] ?\]", "", text)))
        outer = list(code.outer(range(len(code.tokens))))
        words = [code.words[at] for at in outer]
        names = [at for at in outer if is_name(code.words[at])]
        names = [at for at in names if not _NO_TYPE.fullmatch(code.words[at])]
        found = Type(Form.OTHER, text)
        for at in names:
            if code.words[at] in ("enable_if", "enable_if_t") and ">" in text:
                listed = text[text.index(code.words[at]) : text.rindex(">")]
                last = listed.rpartition(",")[2].strip()
                found = self.read(last if last.isidentifier() else "void", bound, depth + 1)
                break
        else:
            if names and code.words[names[-1] + 1] != "<" and depth < _MOST_ALIASES:
                is_member = code.words[names[-1] - 1] == "::" and (
                    code.words[names[-1] - 2] in (">", *bound)
                )
                if not is_member:
                    found = self._named([code.words[at] for at in names], bound, depth)
        before_star = words[: words.index("*")] if "*" in words else words
        return replace(
            found,
            is_pointer=found.is_pointer or "*" in words or "[" in words,
            is_reference=found.is_reference or "&" in words,
            is_const=found.is_const or "const" in before_star or "constant" in words,
        )

    def _named(self, names: Sequence[str], bound: Mapping[str, str], depth: int) -> Type:
        name, floats = names[-1], self._language.floats
        if name in bound:
            return self.read(bound[name], {}, depth + 1)
        if name in floats:
            return Type(Form.FLOAT, name, floats[name])
        if _INTEGER.fullmatch(name):
            return Type(Form.INTEGER, " ".join(filter(_INTEGER.fullmatch, names)))
        if name in self._aliases:
            return self.read(self._aliases[name], bound, depth + 1)
        if (vector := _VECTOR.fullmatch(name)) and vector[1] in floats:
            return Type(Form.FLOAT, name, floats[vector[1]], int(vector[2]))
        return Type(Form.VOID if name == "void" else Form.OTHER, name)


def is_type_parameter(parameter: Parameter) -> bool:
    return parameter.type in ("typename", "class")


def bindings(
    parameters: Sequence[Parameter],
    numeric: set[str],
    language: Language,
    enumerators: Mapping[str, Sequence[str]],
) -> Iterator[dict[str, str]]:
    """The arguments to try a template with. `numeric` are the types that may stand for a float.

    Those all get the same float type. A switch is tried both ways, any other parameter with a
    default keeps it, an enum takes its first few values, an integer is 1 unless it is the size of a
    block, and the type of an index is int.
    """
    fixed: dict[str, str] = {}
    switches = []
    choices: dict[str, Sequence[str]] = {}
    for each in parameters:
        if each.name in numeric:
            continue
        is_bool = each.type.removeprefix("const ") == "bool"
        if is_bool and each.name and each.default in ("", "false", "true"):
            switches.append(each.name)
        elif each.default or not each.name:
            fixed[each.name] = each.default
        elif values := enumerators.get(re.split(r"[ :]", each.type)[-1]):
            choices[each.name] = values
        elif _INTEGER.fullmatch(each.type.split()[-1]):
            fixed[each.name] = str(BLOCK) if _BLOCK_SIZE.fullmatch(each.name) else "1"
        elif is_type_parameter(each) and INDEX_TYPE.search(each.name):
            fixed[each.name] = "int"
        else:
            raise UsageError(f"No value is known for its template parameter {each.name}.")
    # The enums move in step, as many switches do, which keeps the instances few.
    settings = [(value,) * len(switches) for value in ("false", "true")]
    if len(switches) <= _MOST_FREE_SWITCHES:
        settings = list(itertools.product(("false", "true"), repeat=len(switches)))
    turns = range(min(max(map(len, choices.values()), default=1), _MOST_ENUMERATORS))
    for name, setting, turn in itertools.product(
        language.template_types if numeric else ("",),
        settings,
        turns,
    ):
        chosen = {key: values[turn % len(values)] for key, values in choices.items()}
        chosen |= zip(switches, setting, strict=True)
        yield fixed | dict.fromkeys(numeric, name) | chosen
