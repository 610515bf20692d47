"""Gets the declarations that a kernel may reach through the compiler, though some have errors.

Names only tell what a kernel may reach. So a function whose body has an error keeps its signature
and gets a body that leaves a mark in the PTX. It still competes among its overloads, and the mark
shows whether the kernel really calls it. Any other declaration with an error is removed.
"""

import contextlib
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from ulpcheck.toolchain.cpp.outline import Declaration, Kind
from ulpcheck.toolchain.cpp.reach import words_in
from ulpcheck.toolchain.cpp.tokens import Token, is_directive, render
from ulpcheck.toolchain.nvrtc import CompileError, Module
from ulpcheck.toolchain.pruning.headers import is_heavy, uses_heavy
from ulpcheck.toolchain.pruning.reading import compile_text
from ulpcheck.toolchain.user_code import Job

MARK = "ulpcheck_left_out_"
DEVICE_WORDS = frozenset({"__device__", "__global__", "__constant__", "constexpr", "consteval"})

# In a trial, each token stands on the line of this file that is its index plus one.
_TOKENS = "ulpcheck_tokens"
# An error's notes on overloads stand between it and the instances that led to it.
_DIAGNOSTIC = re.compile(
    r"^(?P<file>\S.*?)\((?P<line>\d+)\): (?P<what>.*)((?:\n(?:[ \t]|.*\(\d+\): note\b).*)*)", re.M
)
_INSTANTIATION = re.compile(r'instantiation of (?:\w+ )?"(.*)".* at line (\d+)(?: of (.*))?')
_ECHO = re.compile("is undefined|has no member|not a type|must be a (class|namespace)")
_NO_STORAGE = ("using", "typedef", "friend", "static", "template")


@dataclass(frozen=True)
class Fault:
    """One error of the compiler's."""

    what: str  # From the word "error" on.
    at: int  # The token that it is at. For an error in a library, the one that leads there.
    blamed: int  # The same, or the token outside any template that asked for the instance.
    instance: str = ""


def _faults(log: str) -> Iterator[Fault]:
    for error in _DIAGNOSTIC.finditer(log):
        if not re.match(r"(catastrophic )?error", error["what"]):
            continue
        steps = _INSTANTIATION.findall(error[0])
        places = [(error["file"], error["line"]), *((f or error["file"], n) for _, n, f in steps)]
        own = [int(line) - 1 for file, line in places if file.strip('"') == _TOKENS]
        if own:
            yield Fault(error["what"], own[0], own[-1], steps[0][0] if steps else "")


@dataclass
class Program:
    """Kept declarations and the tails after them, with the repairs that have been made so far."""

    prelude: str
    tokens: Sequence[Token]
    indices: Sequence[int]  # The tokens to compile.
    kept: Sequence[Declaration]
    tails: Sequence[range]
    emptied: dict[Declaration, list[Fault]] = field(default_factory=dict)
    removed: dict[Declaration, list[Fault]] = field(default_factory=dict)
    failed: dict[range, list[Fault]] = field(default_factory=dict)  # Tails.

    def _code_start(self, function: Declaration) -> int:
        """Where its body begins, or a constructor's initializers."""
        between = range(function.parameters.stop, function.body.start)
        return next((at for at in between if self.tokens[at].text == ":"), function.body.start)

    def text(self, *, is_trial: bool) -> str:
        gone = {at for each in self.removed for at in each.span}
        gone.update(at for tail in self.failed for at in tail)
        bodies = {}
        for each in self.emptied:
            gone.update(range(self._code_start(each), each.body.stop - 1))
            gone.update(at for at in each.span if self.tokens[at].text == "constexpr")
            bodies[each.body.stop - 1] = (
                f'{{ for (;;) asm volatile("// {MARK}{each.span.start}_"); }}'
            )
        tokens = []
        for at in self.indices:
            token = self.tokens[at]
            if at not in gone or (is_directive(token) and "#include" in token.text):
                place = (_TOKENS, at + 1) if is_trial else (token.file, token.line)
                tokens.append(Token(bodies.get(at, token.text), *place))
        return self.prelude + render(tokens)

    def _owner(self, at: int, among: Sequence[Declaration]) -> Declaration | None:
        """The smallest declaration around a token that can go without changing a class's layout."""
        index = bisect_right(among, at, key=lambda each: each.span.start) - 1
        if index < 0 or at not in among[index].span:
            return None
        member = self._owner(at, among[index].members)
        if member and member.kind is Kind.FUNCTION:
            return among[index] if "virtual" in words_in(self.tokens, member.span) else member
        if member and self.tokens[member.span.start].text in _NO_STORAGE:
            return member
        return among[index]

    def _may_echo(self, declaration: Declaration, broken: Iterable[Declaration]) -> bool:
        """Whether it names one of the broken declarations, or comes right after one."""
        words = set(words_in(self.tokens, declaration.span))
        return any(
            each.names & words or self._owner(self._next_kept(each), self.kept) is declaration
            for each in broken
            if each.span.stop <= declaration.span.start
        )

    def _next_kept(self, declaration: Declaration) -> int:
        return self.indices[bisect_right(self.indices, declaration.span.stop - 1)]

    def repair(self, log: str) -> bool:
        """Leave out what a trial's errors point to. False if they point to nothing."""
        emptied: dict[Declaration, list[Fault]] = {}
        removed: dict[Declaration, list[Fault]] = {}
        failed: dict[range, list[Fault]] = {}
        for fault in _faults(log):
            if owner := self._owner(fault.blamed, self.kept):
                if self._may_echo(owner, removed):
                    continue  # The next trial shows whether it has an error of its own.
                has_code = owner.kind is Kind.FUNCTION and owner.body and owner not in self.emptied
                in_code = has_code and fault.blamed >= self._code_start(owner)
                (emptied if in_code else removed).setdefault(owner, []).append(fault)
            elif tail := next((each for each in self.tails if fault.blamed in each), None):
                failed.setdefault(tail, []).append(fault)
        for each, faults in removed.items():  # The first errors are the cause of any later ones.
            self.removed[each] = self.emptied.pop(each, faults)
        self.emptied |= {each: own for each, own in emptied.items() if each not in removed}
        if not (emptied or removed):  # Until then, an error in a tail may be an echo.
            self.failed |= failed
        return bool(emptied or removed or failed)

    def compile(self, job: Job, *, cubin: bool) -> Module | None:
        """Repair the program until it compiles. None if every tail has an error."""
        every = self.indices
        if not uses_heavy(self.tokens[at].text for at in every):
            self.indices = [at for at in every if not is_heavy(self.tokens[at].text)]
        if len(self.indices) < len(every):
            with contextlib.suppress(CompileError):
                if (module := self._repaired(job, cubin)) and not self._lacks_a_name():
                    return module
            # One of those headers may include another that the code needs.
            self.indices, self.emptied, self.removed, self.failed = every, {}, {}, {}
        return self._repaired(job, cubin)

    def _lacks_a_name(self) -> bool:
        """Whether an error is about a name that may be CUDA's own."""
        faults = chain(*self.emptied.values(), *self.removed.values(), *self.failed.values())
        return any(re.search(r'"(__|CU|cu)\w+" is undefined', fault.what) for fault in faults)

    def _repaired(self, job: Job, cubin: bool) -> Module | None:
        try:
            return compile_text(self.text(is_trial=False), job, cubin=cubin)
        except CompileError as error:
            if not _DIAGNOSTIC.search(str(error)):
                raise
        while len(self.failed) < len(self.tails):
            try:
                compile_text(self.text(is_trial=True), job, only_check=True)
                break
            except CompileError as error:
                if not self.repair(str(error)):
                    break
        else:
            return None
        return compile_text(self.text(is_trial=False), job, cubin=cubin)

    def marked_in(self, ptx: str) -> list[Fault]:
        """The errors of the emptied functions that this PTX runs."""
        starts = {int(start) for start in re.findall(rf"{MARK}(\d+)_", ptx)}
        return [f for each, own in self.emptied.items() if each.span.start in starts for f in own]

    def causes(
        self, faults: Sequence[Fault], seen: frozenset[Declaration] = frozenset()
    ) -> list[Fault]:
        """The errors, with each that follows from a repair replaced by that repair's cause."""
        found = []
        for fault in faults:
            earlier = [each for each in self._repairs_behind(fault) if each not in seen]
            roots = [own for each in earlier for own in (self.removed | self.emptied)[each]]
            found += self.causes(roots, seen.union(earlier))
            if not earlier or not _ECHO.search(fault.what):
                found.append(fault)
        return list(dict.fromkeys(found))

    def _repairs_behind(self, fault: Fault) -> Iterator[Declaration]:
        """The repaired declarations that an error may follow from."""
        named = {self.tokens[fault.at].text}
        for quote in re.findall(r'"([^"]*)"', fault.what):
            named.update(re.findall(r"\w+", quote.partition("(")[0]))
        yield from (e for e, own in self.removed.items() if e.names & named and fault not in own)
        # An emptied function is no longer constexpr, and an `auto` one returns nothing.
        near = set(words_in(self.tokens, self._statement_around(fault.at)))
        near.update(word for each in self.kept if each.names & named for word in self._head(each))
        for each, own in self.emptied.items():
            if (
                each.names & near
                and {"constexpr", "auto"} & set(self._head(each))
                and fault not in own
            ):
                yield each

    def _head(self, declaration: Declaration) -> list[str]:
        end = declaration.body.start if declaration.body else declaration.span.stop
        return words_in(self.tokens, range(declaration.span.start, end))

    def _statement_around(self, at: int) -> range:
        start, end = at, at
        while start > 0 and self.tokens[start - 1].text not in (";", "{", "}"):
            start -= 1
        while end < len(self.tokens) and self.tokens[end].text not in (";", "{", "}"):
            end += 1
        return range(start, end)

    def rivals_removed(self) -> Iterator[Declaration]:
        """The removed declarations in whose place the compiler may have taken another."""
        for each in self.removed:
            head = self._head(each)
            if each.kind is Kind.FUNCTION:
                is_rival = bool(DEVICE_WORDS.intersection(head))
            elif head[0] == "using" and "=" not in head:
                is_rival = bool(each.names)
            else:
                others = (own for own in self.kept if own not in self.removed)
                is_rival = each.template is not None or any(
                    own.names & each.names for own in others
                )
            if is_rival:
                yield each
