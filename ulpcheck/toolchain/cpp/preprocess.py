"""A C++ preprocessor that goes on past a missing header, and records what that left in doubt.

It reads the user's files. The compiler's own headers stay as #include lines for the compiler,
and a `Library` answers the conditions that depend on their macros.
"""

import functools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from ulpcheck.errors import UsageError
from ulpcheck.toolchain.cpp.conditions import SYNONYMS, holds
from ulpcheck.toolchain.cpp.groups import (
    Group,
    Include,
    Lines,
    declared_in,
    defined_in,
    included_in,
    is_guard,
)
from ulpcheck.toolchain.cpp.macros import Expander, Macro, error_at, read_macro
from ulpcheck.toolchain.cpp.tokens import Token, is_name, logical_lines, spelling, tokenize
from ulpcheck.toolchain.includes import read_text, shown

MAX_DEPTH = 200  # Of nested includes, as in GCC.
NVCC = "__NVCC__"  # Only nvcc defines this macro.

_OPENING = ("if", "ifdef", "ifndef")
_HEADER = re.compile(r'"(?P<quoted>[^"]+)"|<(?P<angled>[^>]+)>')


class Library:
    """The headers and macros that the compiler has itself. This one has none."""

    tolerates_missing_headers: ClassVar[bool] = False

    def has(self, header: str) -> bool:
        return False

    def could_define(self, include: Include, macro: str) -> bool:
        """Whether a header that is missing may be where a macro comes from."""
        return False

    def holds(self, directives: Sequence[str], condition: Sequence[str]) -> bool:
        """Whether a condition is true after these directives. No name in it is a user's macro."""
        return holds(condition)


@dataclass
class _OpenGroup:
    """An #if whose #endif has not come yet."""

    start: int  # Its index among the file's logical lines.
    is_active: bool = False
    is_settled: bool = False  # No later branch can be taken.
    tested: set[str] = field(default_factory=set)
    unknown: set[str] = field(default_factory=set)
    sought: list[Include] = field(default_factory=list)
    after: int = 0


@dataclass
class Preprocessor:
    """Reads text in order, and keeps the macros from one `read` for the next."""

    folders: Sequence[Path]
    base: Path  # The folder of the text given to `read`. Files are named relative to it.
    headers: Mapping[str, str] = field(default_factory=dict)  # Read where no file has the name.
    library: Library = field(default_factory=Library)

    macros: dict[str, Macro] = field(default_factory=dict)
    missing: list[Include] = field(default_factory=list)
    left_to_compiler: list[Include] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)  # All but the include guards.
    # Each #error that was passed over, since a missing header may have prevented it.
    passed_errors: list[str] = field(default_factory=list)
    # Each path that was tried, with its text. None if there is no such file.
    files: dict[Path, str | None] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # By the names that tokens have.
    directives: list[str] = field(default_factory=list)  # Those that change the library's macros.
    read_once: set[Path | str] = field(default_factory=set)

    def copy(self) -> "Preprocessor":
        """One that goes on from here, and leaves this one as it is."""
        own = {k: v.copy() for k, v in vars(self).items() if isinstance(v, list | dict | set)}
        return replace(self, **own)  # type: ignore[arg-type]

    def define(self, defines: Iterable[str]) -> None:
        """Add macros that are written as for -D: NAME, or NAME=VALUE."""
        for define in defines:
            name, has_value, value = define.partition("=")
            macro = read_macro(tokenize(f"{name} {value if has_value else 1}", "-D"))
            self.macros[macro.name] = macro

    def read(self, text: str, file: str = "code", *, only_directives: bool = False) -> list[Token]:
        """The text's tokens, with includes followed and macros expanded."""
        reading = _Reading(self, only_directives)
        try:
            reading.read_file(text, file, self.base, file, 0)
            reading.flush()
        except RecursionError:
            raise UsageError(f"Macros or conditions in {file} are nested too deeply.") from None
        return reading.tokens

    def words_on(self, file: str, line: int) -> list[str]:
        """The words on a line as it is written."""
        return re.findall(r"\w+", "".join(_split(self.texts.get(file, ""))[line - 1 : line]))

    def is_current(self) -> bool:
        """Whether the files are still as they were read, and the missing ones still missing."""
        return all(_text_of(path) == text for path, text in self.files.items())


@functools.lru_cache(maxsize=64)
def _split(text: str) -> list[str]:
    return text.split("\n")


def _text_of(path: Path) -> str | None:
    return read_text(path) if os.path.isfile(path) else None


class _Reading:
    """One call of `Preprocessor.read`."""

    def __init__(self, state: Preprocessor, only_directives: bool) -> None:
        self.state = state
        self.only_directives = only_directives
        self.expander = Expander(state.macros)
        self.tokens: list[Token] = []
        self.waiting: list[Token] = []  # Not expanded yet: a macro's call may span an #if.
        self.pushed: dict[str, list[Macro | None]] = {}

    def flush(self) -> None:
        made = self.expander.expand(self.waiting)
        self.waiting = []
        start = 0
        for at in [at for at, token in enumerate(made) if token.text == "_Pragma"]:
            if [token.text for token in made[at + 1 : at + 4 : 2]] == ["(", ")"]:
                words = tokenize(re.sub(r"\\(.)", r"\1", made[at + 2].text[1:-1]))
                self.tokens += [*made[start:at], self._pragma(made[at], words)]
                start = at + 4
        self.tokens += made[start:]

    def read_file(self, text: str, file: str, folder: Path, own: Path | str, depth: int) -> None:
        """`own` identifies the file for `#pragma once`."""
        lines = logical_lines(text, file)
        self.state.texts[file] = text
        groups: list[_OpenGroup] = []
        renamed, shift = file, 0  # By #line.
        for index, line in enumerate(lines):
            is_active = not groups or groups[-1].is_active
            name = line[1].text if line[0].text == "#" and len(line) > 1 else ""
            if not name and (self.only_directives or not is_active):
                continue
            if shift or renamed != file:
                line = tuple(each._replace(file=renamed, line=each.line + shift) for each in line)
            if name in (*_OPENING, "elif", "elifdef", "elifndef", "else", "endif"):
                if name in _OPENING:
                    groups.append(_OpenGroup(index, is_settled=not is_active))
                elif not groups:
                    raise error_at(line[0], f"#{name} has no #if")
                if name == "endif":
                    group = groups.pop()
                    self._close(group, lines[group.start : index + 1], line[0])
                else:
                    self._branch(groups[-1], name, line, folder)
            elif not is_active:
                continue
            elif spelling(line).replace(" ", "") in ("#pragmaonce", '_Pragma("once")'):
                self.state.read_once.add(own)
            elif name == "line" and len(line) > 2 and line[2].text.isdecimal():
                shift += int(line[2].text) - line[-1].line - 1
                renamed = re.sub(r"\\(.)", r"\1", line[3].text[1:-1]) if line[3:] else renamed
            elif name == "error" and groups and self._rests_on_a_missing_header(groups[-1]):
                self.state.passed_errors.append(f"{spelling(line)} ({renamed}:{line[0].line})")
            elif name:
                self._directive(name, line, folder, depth)
            elif line[0].text != "#":
                self.waiting += line
        if groups:
            raise error_at(lines[groups[-1].start][0], "the #endif for this directive is missing")

    def _rests_on_a_missing_header(self, group: _OpenGroup) -> bool:
        """Whether a missing header could have made this group take another branch."""
        if group.sought and self.state.library.tolerates_missing_headers:
            return True
        return any(
            self.state.library.could_define(include, macro)
            for include in self.state.missing[: group.after]
            for macro in group.unknown
        )

    def _branch(self, group: _OpenGroup, name: str, line: Sequence[Token], folder: Path) -> None:
        if group.is_settled or name == "else":
            group.is_active, group.is_settled = not group.is_settled, True
            return
        tested = list(line[2:])
        if name.endswith("def"):
            tested = [*tokenize("!defined" if name.endswith("ndef") else "defined"), *tested[:1]]
        words = self._condition(tested, folder, group.sought)
        unknown = {word for word in words if is_name(word)} - {"defined"}
        group.tested |= {token.text for token in tested if is_name(token.text)}
        group.after = len(self.state.missing)
        try:
            # Whether a number is unsigned matters only with a negative one, and the library knows.
            if unknown or {"-", "~"} & set(words):
                group.is_active = self.state.library.holds(self.state.directives, words)
            else:
                group.is_active = holds(words)
            if NVCC in unknown and self._holds_for_nvcc(words) == group.is_active:
                unknown.remove(NVCC)
        except ValueError:
            raise error_at(line[0], f"cannot evaluate {spelling(line)}") from None
        group.unknown |= unknown
        group.is_settled = group.is_active

    def _holds_for_nvcc(self, words: Sequence[str]) -> bool:
        condition = " ".join(words).replace(f"defined ( {NVCC} )", "1").split()
        condition = ["1" if word == NVCC else word for word in condition]
        return self.state.library.holds(self.state.directives, condition)

    def _close(self, group: _OpenGroup, lines: Lines, at: Token) -> None:
        """`lines` are the group's own, from its #if to its #endif, which `at` begins."""
        if self.only_directives or not group.tested or is_guard(lines):
            return
        first = at.line - (lines[-1][0].line - lines[0][0].line)
        closed = Group(
            at.file,
            range(first, at.line + 1),
            group.after,
            tested=frozenset(group.tested),
            unknown=frozenset(group.unknown),
            sought=tuple(group.sought),
            defined=frozenset(defined_in(lines)),
            declared=frozenset(declared_in(lines)),
            included=frozenset(included_in(lines)),
        )
        self.state.groups.append(closed)

    def _condition(self, tokens: Sequence[Token], folder: Path, sought: list[Include]) -> list[str]:
        """The condition's words, with all that the user's files decide put in.

        The headers that it asks for in vain are added to `sought`.
        """
        # `defined` guards its operand from expansion. A macro may also expand to a `defined`.
        guarded = list(tokens)
        for at, token in enumerate(tokens):
            if "defined" in (before.text for before in tokens[max(at - 2, 0) : at]) and (
                tokens[at - 1].text in ("defined", "(")
            ):
                guarded[at] = token._replace(expanded_from=frozenset([token.text]))
        words: list[str] = []
        stack = self.expander.expand(guarded)[::-1]
        while stack:
            word = stack.pop().text
            if word not in ("defined", "__has_include") or not stack:
                words.append(SYNONYMS.get(word, word))
                continue
            operand = [stack.pop()]
            while operand[0].text == "(" and operand[-1].text != ")" and stack:
                operand.append(stack.pop())
            name = spelling(operand[1:-1] or operand)
            if word == "defined":
                is_known = name in self.state.macros or name == "__has_include"
                words += ["1"] if is_known else ["defined", "(", name, ")"]
            else:
                header, path = self._find(name, folder)
                is_there = path or header in self.state.headers or self.state.library.has(header)
                words.append("1" if is_there else "0")
                if not is_there:
                    sought.append(Include(header, tokens[0].file, tokens[0].line, name[0] == '"'))
        return words

    def _directive(self, name: str, line: Sequence[Token], folder: Path, depth: int) -> None:
        at, rest = line[0], line[2:]
        if name == "pragma":
            pragma = self._pragma(at, rest)  # It may expand what is waiting.
            self.waiting.append(pragma)
        elif name == "error":
            raise error_at(at, spelling(line))
        elif name in ("define", "undef", "include", "include_next", "import") and rest:
            self.flush()
            if name == "define":
                self.state.macros[rest[0].text] = read_macro(rest)
            elif name == "undef":
                self.state.macros.pop(rest[0].text, None)
                self._pass_on(at, f"#undef {rest[0].text}")
            else:
                self._include(at, rest, folder, depth)
        elif name not in ("warning", "ident", "line") and not name.isdecimal():
            raise error_at(at, f"cannot read the directive {spelling(line)}")

    def _pragma(self, at: Token, words: Sequence[Token]) -> Token:
        kind = words[0].text if words else ""
        if kind in ("push_macro", "pop_macro") and len(words) > 2:
            self.flush()
            name = words[2].text.strip('"')
            saved = self.pushed.setdefault(name, [])
            if kind == "push_macro":
                saved.append(self.state.macros.get(name))
            elif saved and (macro := saved.pop()):
                self.state.macros[name] = macro
            else:
                self.state.macros.pop(name, None)
            self.state.directives.append(f"#pragma {spelling(words)}")
        elif kind in ("unroll", "pack"):
            words = [words[0], *self.expander.expand(words[1:])]
        return at._replace(text=f"#pragma {spelling(words)}")

    def _pass_on(self, at: Token, directive: str) -> None:
        self.state.directives.append(directive)
        self.tokens.append(at._replace(text=directive))

    def _find(self, written: str, beside: Path) -> tuple[str, Path | None]:
        """The name in `"name"` or `<name>`, and the user's file that it means, if there is one."""
        match = _HEADER.match(written)
        if not match:
            return written, None
        header, files = match["quoted"] or match["angled"], self.state.files
        is_near = match["quoted"] or os.path.isabs(header)
        for folder in [beside, *self.state.folders] if is_near else self.state.folders:
            if (path := folder / header) not in files:
                files[path] = _text_of(path)
            if files[path] is not None:
                return header, path
        return header, None

    def _include(self, at: Token, words: Sequence[Token], folder: Path, depth: int) -> None:
        state = self.state
        if depth > MAX_DEPTH:
            raise error_at(at, f"includes are nested more than {MAX_DEPTH} deep")
        if is_name(words[0].text):
            words = self.expander.expand(words)
        header, path = self._find(spelling(words), folder)
        if path:
            if (own := path.resolve()) not in state.read_once:
                text = state.files[path] or ""
                self.read_file(text, shown(path, state.base), path.parent, own, depth + 1)
        elif header in state.headers:
            if header not in state.read_once:
                self.read_file(state.headers[header], header, folder, header, depth + 1)
        elif not state.library.has(header):
            state.missing.append(Include(header, at.file, at.line, spelling(words)[:1] == '"'))
        elif header not in state.read_once:
            state.read_once.add(header)
            state.left_to_compiler.append(Include(header, at.file, at.line))
            # The header sees the user's macros. The code after it has been expanded already.
            lines = [f"#define {macro.written}" for macro in state.macros.values()]
            lines += [f"#include <{header}>", *(f"#undef {name}" for name in state.macros)]
            self._pass_on(at, "\n".join(lines))
