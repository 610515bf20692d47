"""Reads a user's Metal files, and cuts them down to what one kernel reaches."""

import functools
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.errors import UsageError
from ulpcheck.frontends.metal.attributes import Attribute, attributes_in
from ulpcheck.frontends.metal.options import Options
from ulpcheck.toolchain.cpp.brackets import Brackets
from ulpcheck.toolchain.cpp.conditions import holds
from ulpcheck.toolchain.cpp.macros import error_at
from ulpcheck.toolchain.cpp.outline import Declaration, Kind, split
from ulpcheck.toolchain.cpp.preprocess import Library, Preprocessor
from ulpcheck.toolchain.cpp.reach import keeping, reached
from ulpcheck.toolchain.cpp.tokens import Token, is_directive, is_name, tokenize
from ulpcheck.toolchain.includes import include_lines, shown
from ulpcheck.toolchain.pruning.doubts import sought_warnings

_APPLES_HEADER = re.compile(r"metal_\w+|simd/\w+\.h|MetalPerformancePrimitives/.*")
_CONSTANT_NAME = re.compile(r"(\w+)\s*\[\[\s*function_constant\s*\([^\]]*\]\]\s*;")
_IS_DEFINED = "is_function_constant_defined"
_READING = threading.Lock()  # The modes of a kernel are built side by side, from the same files.


@functools.cache
def _library_macros() -> dict[str, str]:
    text = (Path(__file__).with_name("stdlib") / "metal_constants.cuh").read_text()
    return dict(re.findall(r"(?m)^#define (\w+) (.*)", text))


class _ApplesLibrary(Library):
    def has(self, header: str) -> bool:
        return bool(_APPLES_HEADER.fullmatch(header))

    def holds(self, directives: Sequence[str], condition: Sequence[str]) -> bool:
        """Knows the library's macros, so `#ifndef M_PI_F` is false once that is included."""
        macros: dict[str, str] = {}
        for line in (directive.split("\n") for directive in directives):
            if any(each.startswith("#include <metal_") for each in line):
                macros |= _library_macros()
            elif line[0].startswith("#undef "):
                macros.pop(line[0].split()[1], None)
        text = re.sub(
            r"\bdefined \( (\w+) \)", lambda test: str(int(test[1] in macros)), " ".join(condition)
        )
        words = [token.text for token in tokenize(text)]
        return holds([own.text for word in words for own in tokenize(macros.get(word, word))])


@dataclass(frozen=True)
class Program:
    """A user's files and `code`, with macros expanded."""

    preprocessor: Preprocessor  # As it stands after them.
    code: Brackets
    declarations: Sequence[Declaration]
    constants: Mapping[str, str]  # The function constants that are given a value.

    def read_more(self, text: str, name: str) -> list[Token]:
        """The tokens of text that follows the user's, and may use its macros."""
        return self.preprocessor.copy().read(text, name)

    @property
    def warnings(self) -> tuple[str, ...]:
        sought = [own for group in self.preprocessor.groups for own in group.sought]
        return tuple(sought_warnings(sought))

    @property
    def texts(self) -> dict[str, str]:
        """Each file's text, by the name that its tokens have."""
        base, files = self.preprocessor.base, self.preprocessor.files
        return {shown(path, base): text for path, text in files.items() if text is not None}


def _predefined(options: Options) -> list[str]:
    macros = [
        "__METAL__",
        f"__METAL_VERSION__={options.version}",
        "__cplusplus=201402L",
        "__clang__",
        f"__FINITE_MATH_ONLY__={options.math_mode == 'fast':d}",
        "METAL_FUNC=inline",
    ]
    if options.version >= 310:
        macros.append("__HAVE_BFLOAT__")
    if options.math_mode == "fast":
        macros.append("__FAST_MATH__")
    if options.fast_functions:
        macros.append("__METAL_MATH_FP32_FUNCTIONS_FAST__")
    return macros


@functools.lru_cache(maxsize=16)
def _read(text: str, folders: tuple[Path, ...], base: Path, defines: tuple[str, ...]) -> Program:
    preprocessor = Preprocessor(folders, base, library=_ApplesLibrary())
    preprocessor.define(defines)
    # A define that names a function constant gives its value, and is no macro.
    trial = preprocessor.copy()
    trial.read(text, only_directives=True)
    texts = [text, *(own for own in trial.files.values() if own and "function_constant" in own)]
    names = {name for own in texts for name in _CONSTANT_NAME.findall(own)}
    given = dict(define.partition("=")[::2] for define in defines)
    constants = {name: given[name] or "1" for name in names & given.keys()}
    for name in constants:
        del preprocessor.macros[name]
    tokens = [
        token
        for token in preprocessor.read(text)
        if not is_directive(token) or token.text.startswith("#pragma")
    ]
    for missing in preprocessor.missing:
        raise error_at(
            Token("", missing.file, missing.line),
            f'cannot find "{missing.header}". Add the folder that holds it with -I.',
        )
    return Program(preprocessor, Brackets(tokens), split(tokens), constants)


def _above(files: Sequence[Path]) -> list[Path]:
    """The folders above the files, from which projects write their includes."""
    return [folder for file in files for folder in file.parents]


def read_program(
    files: Sequence[Path],
    code: str,
    folders: Sequence[Path],
    base: Path,
    defines: Sequence[str],
    options: Options,
) -> Program:
    """Read the files and then `code`. All paths are absolute."""
    for define in defines:
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w\s,.]*\))?(=.*)?", define):
            raise UsageError(f'"{define}" is not a macro. Write NAME or NAME=VALUE.')
    text = f'{include_lines(files)}#line 1 "code"\n{code}\n'
    arguments = (text, (*folders, *_above(files)), base, (*_predefined(options), *defines))
    with _READING:
        if not _read(*arguments).preprocessor.is_current():
            _read.cache_clear()
        return _read(*arguments)


def function_constants(code: Brackets) -> Iterator[tuple[Declaration, Attribute]]:
    """The declarations of function constants that have no value."""
    for each in split(code.tokens):
        attribute = attributes_in(code, each.span).get("function_constant")
        if attribute and each.kind is Kind.OTHER:
            yield each, attribute


def _with_constants(tokens: list[Token], values: Mapping[str, list[Token]]) -> list[Token]:
    """The tokens, in which each function constant that has a value is an ordinary constant."""
    code = Brackets(tokens)
    words = code.words
    edits: dict[int, tuple[int, list[Token]]] = {}  # By where each starts: its end, and the text.
    tested = set()
    for at in (at for at, word in enumerate(words) if word == _IS_DEFINED):
        tested.add(words[at + 2])
        answer = "true" if words[at + 2] in values else "false"
        edits[at] = (code.after(at + 1), [tokens[at]._replace(text=answer)])
    for _, attribute in function_constants(code):
        named = tokens[attribute.group.start - 1]
        if not is_name(named.text):
            raise error_at(named, "-D cannot set a function constant that a macro declares")
        if named.text in values or named.text in tested:
            value = [*tokenize("="), *values.get(named.text, tokenize("{}"))]
            edits[attribute.group.start] = (attribute.group.stop, moved_to(named, value))
    return spliced(tokens, edits)


def moved_to(place: Token, tokens: Sequence[Token]) -> list[Token]:
    """The tokens, on the line of another."""
    return [token._replace(file=place.file, line=place.line) for token in tokens]


def spliced(tokens: Sequence[Token], edits: Mapping[int, tuple[int, list[Token]]]) -> list[Token]:
    """The tokens with some spans replaced. Each edit is keyed by its start, and has its end."""
    made: list[Token] = []
    done = 0
    for start, (end, new) in sorted(edits.items()):
        if start >= done:
            made += [*tokens[done:start], *new]
            done = end
    return [*made, *tokens[done:]]


def needed_by(program: Program, roots: Sequence[Token]) -> list[Token]:
    """The declarations that the roots reach, with the values of their function constants."""
    values = {name: program.read_more(text, "-D") for name, text in program.constants.items()}
    names = [token.text for tokens in (roots, *values.values()) for token in tokens]
    tokens, declarations = program.code.tokens, program.declarations
    kept = keeping(tokens, declarations, reached(tokens, declarations, names))
    return _with_constants(kept, values)
