"""Splits PTX into tokens, and reads operands from them."""

import bisect
import re
from collections.abc import Iterator

from ulpcheck.ptx import constants
from ulpcheck.ptx.constants import Constant
from ulpcheck.ptx.refusals import MalformedPtx
from ulpcheck.ptx.syntax import ARRAY_ELEMENT, NEGATION, Address, Group, Name, Number, Operand

_COMMENT = r"//[^\n]*|/\*.*?\*/"
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_TOKEN = re.compile(
    rf"""{_COMMENT}|(
        {_STRING}
      | (?:\d+\.\d*(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+|\.\d+(?:[eE][-+]?\d+)?\b)
      | \d\w*
      | \.\w+
      | [A-Za-z_$%][\w$]*(?:\.\w+(?:::\w+)*)*
      | <<|>>|[<>=!]=|&&|\|\|
      | [^\s\ufeff]
    )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_NAME = re.compile(r"[A-Za-z_$%]")
_MAX_DEPTH = 64
_WARP_SIZE = "WARP_SZ"


def scan(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """Each token of `text` from an offset on. Comments are left out."""
    return (match for match in _TOKEN.finditer(text, start) if match[1])


def scan_for(text: str, *directives: str) -> Iterator[re.Match[str]]:
    """Only these directives, and each brace and semicolon. It is much faster than `scan`."""
    wanted = "|".join(map(re.escape, directives))
    pattern = re.compile(rf"{_COMMENT}|{_STRING}|([{{}};]|(?:{wanted})\b)", re.DOTALL)
    return (match for match in pattern.finditer(text) if match[1])


def comments(text: str) -> Iterator[re.Match[str]]:
    return (match for match in _TOKEN.finditer(text) if not match[1])


class Tokens:
    """A cursor. `next` is the token that `take` would return, and is empty at the end."""

    def __init__(self, text: str) -> None:
        found = list(scan(text))
        self._texts = [match[1] for match in found] + [""]
        self._offsets = [match.start() for match in found] + [len(text.rstrip())]
        self._newlines = [match.start() for match in re.finditer("\n", text)]
        self._index = 0
        self.next: str = self._texts[0]

    @property
    def offset(self) -> int:
        return self._offsets[self._index]

    @property
    def end_of_last(self) -> int:
        """The offset just past the token that was last taken."""
        return self._offsets[self._index - 1] + len(self._texts[self._index - 1])

    @property
    def line(self) -> int:
        return bisect.bisect_left(self._newlines, self.offset) + 1

    def error(self, expected: str) -> MalformedPtx:
        found = ascii(self.next[:40]) if self.next else "the end of the file"
        return MalformedPtx(self.line, f"expected {expected}, but found {found}")

    def take(self) -> str:
        token = self.next
        if not token:
            raise self.error("more")
        self._index += 1
        self.next = self._texts[self._index]
        return token

    def accept(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.error(f"'{token}'")

    def skip_past(self, token: str) -> None:
        while self.take() != token:
            pass

    def skip_line(self) -> None:
        line = self.line
        while self.next and self.line == line:
            self.take()

    def name(self) -> str:
        if not _NAME.match(self.next):
            raise self.error("a name")
        return self.take()

    def integer(self) -> int:
        """One integer literal, as directives take them."""
        number = self._literal().number
        if number.float_bits:
            raise self.error("an integer before this")
        return number.value

    def integer_expression(self, depth: int = 0) -> int:
        """The value of a constant expression, as a signed integer."""
        number = self._number(depth)
        if number.float_bits:
            raise self.error("an integer before this")
        return constants.integer(number.value).as_integer()

    def _literal(self) -> Constant:
        text = self.next.lower()
        try:
            if re.fullmatch("0f[0-9a-f]{8}|0d[0-9a-f]{16}", text):
                found = Constant(Number(int(text[2:], 16), 4 * len(text) - 8))
            elif re.fullmatch(r"(\d+[.e]|\.\d)[-+\de]*", text):
                found = constants.double(float(text))
            else:
                digits = text.removesuffix("u")
                value = int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0)
                found = constants.integer(value, unsigned=digits != text or value >= 1 << 63)
        except ValueError:
            raise self.error("a number") from None
        self.take()
        return found

    def _number(self, depth: int) -> Number:
        line = self.line
        try:
            return self._expression(depth).number
        except ValueError as error:
            raise MalformedPtx(line, f"a constant expression {error}") from None

    def _expression(self, depth: int) -> Constant:
        value = self._binary(0, depth)
        if not self.accept("?"):
            return value
        yes = self._expression(depth + 1)
        self.expect(":")
        return constants.conditional(value, yes, self._expression(depth + 1))

    def _binary(self, lowest: int, depth: int) -> Constant:
        """Terms that are joined by operators whose precedence is at least `lowest`."""
        value = self._unary(depth)
        while (level := constants.PRECEDENCE.get(self.next, -1)) >= lowest:
            sign = self.take()
            value = constants.binary(sign, value, self._binary(level + 1, depth + 1))
        return value

    def _unary(self, depth: int) -> Constant:
        if depth > _MAX_DEPTH:
            raise self.error("fewer brackets")
        if self.next in constants.UNARY:
            return constants.unary(self.take(), self._unary(depth + 1))
        if self.accept(_WARP_SIZE):
            return constants.integer(32)
        if not self.accept("("):
            return self._literal()
        if self.next in constants.CASTS:
            cast = self.take()
            self.expect(")")
            return constants.unary(cast, self._unary(depth + 1))
        value = self._expression(depth + 1)
        self.expect(")")
        return value

    def _at_name(self) -> bool:
        """Whether a name comes next, perhaps after a `!` or `-`."""
        token = self._texts[self._index + 1] if self.next in ("!", "-") else self.next
        return token != _WARP_SIZE and bool(_NAME.match(token))

    def operands(self, closer: str, depth: int = 0, *, call: bool = False) -> tuple[Operand, ...]:
        """A list with commas between, and the token that closes it.

        Parentheses hold a list in a `call`, and a constant expression anywhere else.
        """
        items: list[Operand] = []
        while not self.accept(closer):
            if items and not self.accept(","):
                raise self.error(f"',' or '{closer}'")
            if call and self.accept("("):
                items.append(Group(self.operands(")", depth + 1)))
            else:
                items.append(self.operand(depth))
        return tuple(items)

    def operand(self, depth: int = 0) -> Operand:
        if depth > _MAX_DEPTH:
            raise self.error("fewer brackets")
        if self.accept("{"):
            group = Group(self.operands("}", depth + 1))
            return Group((group, Name(self.name()))) if self.accept("|") else group
        if self.accept("["):
            items = self.operands("]", depth + 1)
            if len(items) != 1:  # a texture and its coordinates
                return Group(items)
            return Address(items[0]) if isinstance(items[0], Name | Number) else items[0]
        if self._at_name():
            return self._named(depth)
        number = self._number(depth)
        if self.accept("("):  # one byte of an address, in an initialiser
            return Group((Name("mask"), number, Group(self.operands(")", depth + 1))))
        return number

    def _named(self, depth: int) -> Operand:
        if self.accept("-"):
            return Group((Name(NEGATION), Name(self.name())))
        negated = self.accept("!")
        name = Name(self.name(), negated)
        if name.text == "generic" and self.accept("("):
            name = Name(self.name())
            self.expect(")")
        if self.accept("|"):
            return Group((name, Name(self.name())))
        if self.accept("["):
            return Group((Name(ARRAY_ELEMENT), name, *self.operands("]", depth + 1)))
        if self.next in ("+", "-"):
            return Address(name, self.integer_expression(depth))
        return name
