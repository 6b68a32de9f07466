"""The grammar of types and expressions, by recursive descent.

P4 cannot be parsed without knowing which names are types: `(t) - 1` and `f<t>(x)` depend on it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from nfweave.models.errors import shorten
from nfweave.models.p4.language import limits
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.syntax import Annotations, Expression, TypeName
from nfweave.models.p4.language.tokens import Token

T = TypeVar("T")

# Unlike in C, the bitwise operators bind more tightly than comparisons.
_LEVELS = ("||", "&&", "== !=", "< > <= >=", "|", "^", "&", "<< >>", "++ + - |+| |-|", "* / %")
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS, 1) for operator in operators.split()}
_BASE_TYPES = frozenset({"bit", "int", "varbit", "bool", "error", "string", "tuple", "void", "match_kind"})
_REFUSED = {
    "header_union": "header_union",
    "value_set": "value_set",
    "extern": "an extern declaration",
    "package": "a package declaration",
    "for": "a for loop",
    "this": "this",
    "...": "a default initializer (...)",
    "#": "an invalid-header expression ({#})",
}
_KEYWORDS = {
    *_BASE_TYPES,
    *_REFUSED,
    *("_", "action", "const", "control", "default", "else", "enum", "exit", "false", "header", "if", "in", "inout"),
    *("out", "parser", "return", "select", "struct", "switch", "table", "transition", "true", "typedef"),
}


class Phrases:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = [*tokens, tokens[-1], tokens[-1]]  # so that looking ahead needs no check
        self.position = 0
        self.type_names: set[str] = set()
        self.mentions: set[str] = set()
        self._depth = 0

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    def ahead(self, distance: int) -> Token:
        return self.tokens[self.position + distance]

    def take(self) -> Token:
        if self.token.kind == "end":
            raise SourceError("the file ends too soon", line=self.token.line)
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, text: str) -> bool:
        found = self.tokens[self.position].text == text
        self.position += found
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.expected(f"'{text}'")

    def expected(self, what: str) -> SourceError:
        token = self.token
        if token.text in _REFUSED:
            return unsupported(_REFUSED[token.text], line=token.line)
        found = token.text if token.kind == "end" else shorten(token.text)
        return SourceError(f"expected {what}, not {found}", line=token.line)

    def name(self) -> str:
        if self.token.kind != "name" or self.token.text in _KEYWORDS:
            raise self.expected("a name")
        return self.take().text

    def separated(self, item: Callable[[], T], close: str) -> tuple[T, ...]:
        """Items with commas between them, up to and including `close`."""
        items = []
        while not self.accept(close):
            items.append(item())
            if self.token.text != close and not self.accept(","):
                raise self.expected(f"',' or '{close}'")
        return tuple(items)

    def braced(self, item: Callable[[], T]) -> tuple[T, ...]:
        self.expect("{")
        items = []
        while not self.accept("}"):
            items.append(item())
        return tuple(items)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise limits.too_deep(self.token.line)
        yield
        self._depth -= 1

    def annotations(self) -> Annotations:
        found = {}
        while self.accept("@"):
            name, body = self.take().text, []
            if closing := {"(": ")", "[": "]"}.get(self.token.text):
                opening, depth = self.take().text, 1
                while depth := depth + (self.token.text == opening) - (self.token.text == closing):
                    body.append(self.take().text.strip('"'))
                self.take()
            found[name] = "".join(body)
        return found

    def at_type(self, distance: int = 0) -> bool:
        text = self.ahead(distance).text
        return (text in _BASE_TYPES or text in self.type_names) and self.ahead(distance + 1).text not in (".", "(")

    def type(self) -> TypeName:
        with self.nested():
            line = self.token.line
            self.accept(".")
            name = self.take().text if self.token.text in _BASE_TYPES or self.token.text == "_" else self.name()
            if not self.accept("<"):
                found = TypeName(line, name)
            elif name in ("bit", "int", "varbit"):
                found = TypeName(line, name, size=self._primary())
                self._close_angle()
            else:
                found = TypeName(line, name, self._type_arguments())
            if self.accept("["):
                found = TypeName(line, "stack[]", (found,), self.expression())
                self.expect("]")
            return found

    def _type_arguments(self) -> tuple[TypeName, ...]:
        arguments = [self.type()]
        while self.accept(","):
            arguments.append(self.type())
        self._close_angle()
        return tuple(arguments)

    def _close_angle(self) -> None:
        if self.token.text == ">>":
            self.tokens[self.position] = self.token._replace(text=">")
        else:
            self.expect(">")

    def expression(self) -> Expression:
        with self.nested():
            found = self._binary(1)
            if not self.accept("?"):
                return found
            then = self.expression()
            self.expect(":")
            return _node(found.line, "?", found, then, self.expression())

    def keysets(self) -> tuple[Expression, ...]:
        """What comes before the colon of a select's case or a table's entry."""
        if self.token.text == "(" and not self.at_type(1):
            start = self.position
            self.take()
            found = self.separated(self._keyset, ")")
            if self.token.text == ":":
                return found
            self.position = start
        return (self._keyset(),)

    def _keyset(self) -> Expression:
        found = self.expression()
        if self.token.text in ("&&&", ".."):
            return _node(found.line, self.take().text, found, self.expression())
        return found

    def _binary(self, lowest: int) -> Expression:
        left = self._prefixed()
        while (level := _PRECEDENCE.get(self.token.text, 0)) >= lowest:
            operator = self.take()
            if (operator.text, self.token.text) == ("+", ":"):
                raise unsupported("a slice with +:", "write [high:low]", operator.line)
            left = _node(operator.line, operator.text, left, self._binary(level + 1))
        return left

    def _prefixed(self) -> Expression:
        token = self.token
        if token.text in ("!", "~", "-", "+"):
            with self.nested():
                self.take()
                return _node(token.line, "unary", self._prefixed(), text=token.text)
        if token.text == "(" and self.at_type(1):
            with self.nested():
                self.take()
                target = self.type()
                self.expect(")")
                return _node(token.line, "cast", self._prefixed(), types=(target,))
        return self._suffixed(self._primary())

    def _suffixed(self, found: Expression) -> Expression:
        while True:
            line = self.token.line
            if self.accept("."):
                found = _node(line, "member", found, text=self.name())
            elif self.accept("["):
                bounds = [self.expression()]
                if self.accept(":"):
                    bounds.append(self.expression())
                self.expect("]")
                found = _node(line, "slice" if bounds[1:] else "index", found, *bounds)
            elif self.token.text == "(":
                found = self.call(found)
            elif self.token.text == "<" and self.at_type(1):
                self.take()
                found = self.call(found, self._type_arguments())
            else:
                return found

    def call(self, callee: Expression, types: tuple[TypeName, ...] = ()) -> Expression:
        self.expect("(")
        labels, arguments = self._labelled(")")
        calls = callee.text not in ("isValid", "lookahead") or callee.kind != "member" or callee.calls
        return Expression(callee.line, "call", "", (callee, *arguments), types, labels, calls)

    def _labelled(self, close: str) -> tuple[tuple[str, ...], tuple[Expression, ...]]:
        labels = []

        def item() -> Expression:
            if self.ahead(1).text == "=":
                labels.append(self.name())
                self.take()
            return self.expression()

        line = self.token.line
        items = self.separated(item, close)
        if labels and len(set(labels)) != len(items):
            raise SourceError("either every item has a name of its own, or none has", line=line)
        return tuple(labels), items

    def _primary(self) -> Expression:
        token = self.token
        if token.kind in ("number", "string"):
            return Expression(token.line, token.kind, self.take().text)
        if token.text in ("true", "false"):
            return Expression(token.line, "boolean", self.take().text)
        if token.text in ("_", "default"):
            return Expression(token.line, "_", self.take().text)
        if self.accept("("):
            found = self.expression()
            self.expect(")")
            return found
        if self.accept("{"):
            labels, items = self._labelled("}")
            return Expression(token.line, "list", "", items, (), labels, any(item.calls for item in items))
        if self.accept("error"):
            return Expression(token.line, "name", "error")
        if token.kind != "name" and token.text != ".":
            raise self.expected("an expression")
        name = "." * self.accept(".") + self.name()
        self.mentions.add(name)
        return Expression(token.line, "name", name)


def _node(line: int, kind: str, *operands: Expression, text: str = "", types: tuple[TypeName, ...] = ()) -> Expression:
    return Expression(line, kind, text, operands, types, (), any(operand.calls for operand in operands))
