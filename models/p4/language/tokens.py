"""Source text to tokens, through the part of the C preprocessor that P4 programs use. It opens no file of the host."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from nfweave.models.errors import shorten
from nfweave.models.p4.language import limits
from nfweave.models.p4.language.limits import SourceError, unsupported

INCLUDES = ("core.p4", "v1model.p4", "nfweave.p4")
_ONLY = "only <core.p4>, <v1model.p4> and <nfweave.p4> can be included"

_TOKEN = re.compile(
    r"""(?P<space>[ \t\f\v]+|//[^\n]*|/\*.*?\*/)
    |(?P<newline>\n)
    |(?P<name>[A-Za-z_]\w*)
    |(?P<number>\d\w*)
    |(?P<string>"(?:[^"\\]|\\.)*")
    |(?P<unclosed>/\*|")
    |(?P<mark>\|[-+]\|=?|&&&|\.\.\.?|<<=?|>>=?|&&|\|\||\+\+|\#\#|[-+*/%&|^<>=!]=|[-+*/%&|^<>=!~?:;,.(){}\[\]@\#])
    |(?P<stray>.)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)


class Token(NamedTuple):
    kind: str
    """name, number, string, mark, stray or end."""
    text: str
    line: int
    spaced: bool = True
    """White space comes before it."""


class _Macro(NamedTuple):
    params: tuple[str, ...] | None
    body: tuple[Token, ...]


def tokenize(source: str, defines: Mapping[str, int], library: Mapping[str, str]) -> list[Token]:
    if len(source) > limits.SOURCE_CHARACTERS:
        raise SourceError(f"the program is longer than {limits.SOURCE_CHARACTERS:,} characters", line=1)
    source = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
    preprocessor = _Preprocessor(defines, library)
    preprocessor.read(source)
    return [*preprocessor.tokens, Token("end", "the end of the file", source.rstrip().count("\n") + 1)]


@cache
def _included(name: str) -> str:
    return files(__package__).joinpath("include", name).read_text()


def _lines(source: str) -> Iterator[list[Token]]:
    """The tokens of each line. As in C, a backslash at the end joins the next one on, before anything else is read."""
    pieces = source.split("\\\n")
    joints, offset = [], 0
    for piece in pieces[:-1]:
        offset += len(piece)
        joints.append(offset)
    joints.reverse()
    row: list[Token] = []
    line, spaced = 1, True
    for found in _TOKEN.finditer("".join(pieces)):
        kind, text = found.lastgroup or "", found.group()
        while joints and joints[-1] <= found.start():
            joints.pop()
            line += 1
        if kind == "unclosed":
            raise SourceError(f"this {'comment' if text == '/*' else 'string'} never ends", line=line)
        if kind == "newline":
            yield row
            row = []
        elif kind != "space":
            if kind == "name" and len(text) > limits.NAME_CHARACTERS:
                raise SourceError(f"a name is longer than {limits.NAME_CHARACTERS} characters", line=line)
            row.append(Token(kind, text, line, spaced))
        spaced = kind == "space"
        line += text.count("\n")
    yield row


class _Preprocessor:
    def __init__(self, defines: Mapping[str, int], library: Mapping[str, str]) -> None:
        self._library = library
        self.tokens: list[Token] = []
        self._macros = {name: _Macro(None, (Token("number", str(value), 0),)) for name, value in defines.items()}
        self._seen: set[str] = set()
        self._spent = 0

    def read(self, source: str, at: int | None = None) -> None:
        """`at` is the line of the #include that brought the text."""
        text: list[Token] = []
        # For each open conditional: its line, whether this branch is read, and whether any branch has been.
        conditions: list[tuple[int, bool, bool]] = []
        for row in _lines(source):
            if at is not None:
                row = [token._replace(line=at) for token in row]
            reading = not conditions or conditions[-1][1]
            if not row or row[0].text != "#":
                text += row if reading else ()
                continue
            self.tokens += self._expand(text, frozenset(), 0)
            text = []
            try:
                if len(row) > 1 and not self._conditional(row[1], row[2:], conditions) and reading:
                    self._directive(row[1], row[2:])
            except SourceError as error:
                error.line = error.line or row[0].line
                raise
        if conditions:
            raise SourceError("this conditional has no #endif", line=conditions[-1][0])
        self.tokens += self._expand(text, frozenset(), 0)

    def _conditional(self, word: Token, rest: list[Token], conditions: list[tuple[int, bool, bool]]) -> bool:
        if word.text in ("if", "ifdef", "ifndef"):
            outer = not conditions or conditions[-1][1]
            holds = outer and self._holds(word.text, rest)
            conditions.append((word.line, holds, holds or not outer))
        elif word.text in ("elif", "else", "endif"):
            if not conditions:
                raise SourceError(f"#{word.text} has no #if")
            line, _, taken = conditions.pop()
            if word.text != "endif":
                holds = not taken and (word.text == "else" or self._holds("if", rest))
                conditions.append((line, holds, taken or holds))
        else:
            return False
        return True

    def _holds(self, directive: str, rest: list[Token]) -> bool:
        if directive != "if":
            return (_macro_name(rest) in self._macros) == (directive == "ifdef")
        if found := re.fullmatch(r"(! )?defined (?:\( (\w+) \)|(\w+))", " ".join(token.text for token in rest)):
            return ((found[2] or found[3]) in self._macros) != bool(found[1])
        match self._expand(rest, frozenset(), 0):
            case [Token("number", digits)] if digits.isdecimal():
                return bool(digits.strip("0"))
            case [Token("name")]:
                return False
        raise unsupported("an expression in #if", "test one number or macro, or defined(NAME)")

    def _directive(self, word: Token, rest: list[Token]) -> None:
        written = "".join(token.text for token in rest)
        if word.text == "include":
            name = written[1:-1]
            if name not in (*INCLUDES, *self._library) or written[0] + written[-1] not in ("<>", '""'):
                raise unsupported(f"#include of {shorten(written)}", _ONLY)
            if name not in self._seen:
                self._seen.add(name)
                self.read(self._library.get(name) or _included(name), word.line)
        elif word.text == "define":
            self._macros[_macro_name(rest)] = _macro(rest[1:])
        elif word.text == "undef":
            self._macros.pop(_macro_name(rest), None)
        elif word.text == "error":
            raise SourceError(f"#error {shorten(' '.join(token.text for token in rest))}")
        else:
            raise unsupported(f"the directive {shorten('#' + word.text)}")

    def _expand(self, tokens: list[Token], active: frozenset[str], depth: int) -> list[Token]:
        """A macro is not expanded within itself, so `active` holds those under way."""
        if tokens and depth > limits.NESTING:
            raise limits.too_deep(tokens[0].line)
        self._spend(tokens)
        out: list[Token] = []
        position = 0
        while position < len(tokens):
            token = tokens[position]
            position += 1
            macro = self._macros.get(token.text) if token.kind == "name" and token.text not in active else None
            called = position < len(tokens) and tokens[position].text == "("
            if macro is None or (macro.params is not None and not called):
                out.append(token)
                continue
            given: dict[str, list[Token]] = {}
            if macro.params is not None:
                arguments, position = _arguments(tokens, position, token, len(macro.params))
                given = {
                    name: self._expand(argument, active, depth + 1)
                    for name, argument in zip(macro.params, arguments, strict=True)
                }
                self._spend([token] * len(macro.body))
            body: list[Token] = []
            for part in macro.body:
                body += self._spend(given[part.text]) if part.text in given else [part._replace(line=token.line)]
            out += self._expand(body, active | {token.text}, depth + 1)
        return out

    def _spend(self, tokens: list[Token]) -> list[Token]:
        self._spent += len(tokens)
        if self._spent > limits.TOKENS:
            line = tokens[-1].line if tokens else None
            raise SourceError(
                f"the program has more than {limits.TOKENS:,} tokens, with its macros expanded", line=line
            )
        return tokens


def _macro_name(rest: list[Token]) -> str:
    if not rest or rest[0].kind != "name":
        raise SourceError("this directive needs a macro's name")
    return rest[0].text


def _macro(rest: list[Token]) -> _Macro:
    params = None
    if rest and rest[0].text == "(" and not rest[0].spaced:
        texts = [token.text for token in rest]
        close = texts.index(")") if ")" in texts else 0
        if not close or not re.fullmatch(r"(\w+( , \w+)*)?", " ".join(texts[1:close])):
            raise unsupported("a macro whose parameters are not a list of names")
        params, rest = tuple(texts[1:close:2]), rest[close + 1 :]
    if any(token.text in ("#", "##") for token in rest):
        raise unsupported("# or ## in a macro")
    return _Macro(params, tuple(rest))


def _arguments(tokens: list[Token], opening: int, macro: Token, count: int) -> tuple[list[list[Token]], int]:
    """A macro's arguments, and the position after them."""
    arguments: list[list[Token]] = [[]]
    depth = 0
    for position in range(opening + 1, len(tokens)):
        token = tokens[position]
        if depth == 0 and token.text == ")":
            if count == 0 and arguments == [[]]:
                arguments = []
            if len(arguments) != count:
                raise SourceError(f"macro {macro.text} takes {count} arguments, not {len(arguments)}", line=macro.line)
            return arguments, position + 1
        if depth == 0 and token.text == ",":
            arguments.append([])
        else:
            depth += (token.text == "(") - (token.text == ")")
            arguments[-1].append(token)
    raise SourceError(f"the arguments of macro {macro.text} never end", line=macro.line)
