"""Defines and expands macros, by the rules of C++20 with GCC's `, ## __VA_ARGS__`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ulpcheck.toolchain.cpp.tokens import Token, is_name, quoted, spelling, tokenize
from ulpcheck.toolchain.nvrtc import CompileError

MAX_TOKENS = 5_000_000  # Macros that double each other could otherwise fill the memory.

_VARIADIC = "__VA_ARGS__"
_NOTHING = Token("")  # An empty argument, while it is being pasted.

Arguments = Mapping[str, Sequence[Token]]


@dataclass(frozen=True)
class Macro:
    name: str
    parameters: tuple[str, ...] | None  # None if it takes no parentheses.
    is_variadic: bool  # Its last parameter takes the remaining arguments.
    body: tuple[Token, ...]
    written: str  # What follows `#define`.


def error_at(token: Token, message: str) -> CompileError:
    return CompileError(f"{token.file}({token.line}): error: {message}")


def read_macro(tokens: Sequence[Token]) -> Macro:
    """The macro that the tokens after `#define` describe."""
    name, *rest = tokens
    if not rest or rest[0].text != "(" or rest[0].spaced:
        return Macro(name.text, None, False, tuple(rest), spelling(tokens))
    words = [token.text for token in rest]
    if ")" not in words:
        raise error_at(name, f'the parameters of macro "{name.text}" lack a ")"')
    end = words.index(")")
    parameters = [word for word in words[1:end] if is_name(word)]
    is_variadic = words[end - 1] == "..."
    if is_variadic and not is_name(words[end - 2]):
        parameters.append(_VARIADIC)
    return Macro(
        name.text, tuple(parameters), is_variadic, tuple(rest[end + 1 :]), spelling(tokens)
    )


def _take_arguments(macro: Macro, call: Token, stack: list[Token]) -> tuple[Arguments, Token]:
    """Pop a call's parentheses, and return its arguments by name and the closing parenthesis."""
    names = macro.parameters or ()
    found: list[list[Token]] = [[]]
    depth = 0
    stack.pop()
    while stack and (depth or stack[-1].text != ")"):
        token = stack.pop()
        depth += {"(": 1, ")": -1}.get(token.text, 0)
        if token.text == "," and not depth and not (macro.is_variadic and len(found) == len(names)):
            found.append([])
        else:
            found[-1].append(token)
    if not stack:
        raise error_at(call, f'the call of macro "{macro.name}" lacks a ")"')
    if macro.is_variadic and len(found) == len(names) - 1:
        found.append([])
    if len(found) != len(names) and (names or found != [[]]):
        raise error_at(call, f'macro "{macro.name}" takes {len(names)} arguments, not {len(found)}')
    return dict(zip(names, found, strict=False)), stack.pop()


def _with_optional_parts(body: Sequence[Token], is_given: bool) -> list[Token]:
    """The body with each `__VA_OPT__(...)` replaced by its contents, or by nothing."""
    kept = []
    tokens = iter(body)
    for token in tokens:
        if token.text != "__VA_OPT__":
            kept.append(token)
            continue
        part, depth = [], 0
        for inner in tokens:
            part.append(inner)
            depth += {"(": 1, ")": -1}.get(inner.text, 0)
            if not depth:
                break
        kept += part[1:-1] if is_given else [_NOTHING]
    return kept


class Expander:
    """Expands text with the macros in `macros`, which the preprocessor keeps up to date."""

    def __init__(self, macros: dict[str, Macro]) -> None:
        self.macros = macros
        self._counter = 0
        self._made = 0

    def expand(self, tokens: Sequence[Token]) -> list[Token]:
        """The tokens with every macro expanded. What a macro makes takes the line of its call."""
        done = []
        stack = list(reversed(tokens))
        while stack:
            token = stack.pop()
            macro = self.macros.get(token.text)
            if not macro or token.text in token.expanded_from:
                done.append(self._built_in(token) if token.text[:2] == "__" else token)
            elif macro.parameters is None:
                stack += reversed(self._replacement(macro, {}, token, token))
            elif stack and stack[-1].text == "(":
                arguments, closing = _take_arguments(macro, token, stack)
                stack += reversed(self._replacement(macro, arguments, token, closing))
            else:
                done.append(token)
        return done

    def _built_in(self, token: Token) -> Token:
        if token.text == "__LINE__":
            return token._replace(text=str(token.line))
        if token.text == "__FILE__":
            return token._replace(text=quoted(token.file))
        if token.text == "__COUNTER__":
            self._counter += 1
            return token._replace(text=str(self._counter - 1))
        return token

    def _replacement(
        self, macro: Macro, arguments: Arguments, call: Token, last: Token
    ) -> list[Token]:
        hidden = (call.expanded_from & last.expanded_from) | {macro.name}
        made = [
            Token(text, call.file, call.line, spaced, hidden | own if own else hidden)
            for text, _, _, spaced, own in self._substituted(macro, arguments)
            if text
        ]
        self._made += len(made) + 1
        if self._made > MAX_TOKENS:
            raise error_at(call, f"macros expand to more than {MAX_TOKENS:,} tokens")
        if made:
            made[0] = made[0]._replace(spaced=call.spaced)
        return made

    def _substituted(self, macro: Macro, arguments: Arguments) -> list[Token]:
        """The body with its arguments put in, and with `#` and `##` applied."""
        body: Sequence[Token] = macro.body
        rest = macro.parameters[-1] if macro.parameters and macro.is_variadic else None
        if rest:
            body = _with_optional_parts(body, bool(arguments[rest]))
        words = ["", *(token.text for token in body), ""]
        expanded: dict[str, list[Token]] = {}
        made: list[Token] = []
        is_pasting = False
        for token, before, after in zip(body, words, words[2:], strict=False):
            word = token.text
            if word == "##" and made:
                is_pasting = True
                continue
            if word == "#" and after in arguments:
                continue
            if word not in arguments:
                part = [token]
            elif before == "#":
                part = [Token(quoted(spelling(arguments[word])))]
            elif "##" in (before, after):
                part = list(arguments[word]) or [_NOTHING]
            else:
                if word not in expanded:
                    expanded[word] = self.expand(arguments[word])
                part = list(expanded[word])
            if part:
                part[0] = part[0]._replace(spaced=token.spaced)
            if is_pasting and word == rest and made[-1].text == ",":
                if not arguments[word]:
                    made.pop()
            elif is_pasting and part:
                left = made.pop()
                pasted = tokenize(left.text + part[0].text) or [_NOTHING]
                part[:1] = [pasted[0]._replace(spaced=left.spaced), *pasted[1:]]
            made += part
            is_pasting = False
        return made
