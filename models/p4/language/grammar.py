"""The grammar of declarations and statements."""

from dataclasses import replace

from nfweave.models.p4.language import syntax
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.phrases import Phrases
from nfweave.models.p4.language.syntax import Declaration, Expression, Node, Row, Variable
from nfweave.models.p4.language.tokens import Token

_ASSIGNMENTS = {f"{operator}=" for operator in ("", "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "|+|", "|-|")}


def parse(tokens: list[Token]) -> list[Declaration]:
    grammar = _Grammar(tokens)
    declarations = []
    while grammar.token.kind != "end":
        if not grammar.accept(";"):
            declarations.append(grammar.declaration())
    return declarations


class _Grammar(Phrases):
    def declaration(self) -> Declaration:
        annotations = self.annotations()
        with self.nested():
            return replace(self._bare_declaration(), annotations=annotations)

    def _bare_declaration(self) -> Declaration:
        line, word = self.token.line, self.token.text
        if word in ("header", "struct"):
            self.take()
            name = self._new_type()
            return syntax.Structure(line, name, word == "header", self.braced(self._field))
        if word in ("typedef", "type"):
            self.take()
            if self.token.text in ("header", "struct", "enum"):
                raise unsupported("a type declared inside a typedef", "declare it first", line)
            aliased = self.type()
            alias = syntax.Alias(line, self._new_type(), aliased, word == "type")
            self.expect(";")
            return alias
        if self.accept("enum"):
            base = None if self.ahead(1).text == "{" else self.type()
            name = self._new_type()
            self.expect("{")
            return syntax.Enumeration(line, name, self.separated(self._member, "}"), base)
        if word in ("error", "match_kind") and self.ahead(1).text == "{":
            self.position += 2
            return syntax.Enumeration(line, word, self.separated(self._member, "}"))
        if self.accept("__builtin"):
            return syntax.Enumeration(line, word, self.separated(self._member, ";"))
        if word in ("parser", "control"):
            return self._component()
        if self.accept("action"):
            return self._routine(line, self.name(), None)
        if self.accept("table"):
            return self._table(line)
        return self._typed()

    def _typed(self) -> Declaration:
        """Whatever begins with a type: a constant, a variable, an instance or a function."""
        line = self.token.line
        constant = self.accept("const")
        kind = self.type()
        if self.token.text == "(" and not constant:
            call = self.call(Expression(line, "name", kind.name))
            instance = syntax.Instantiation(line, self.name(), kind, call)
            self.expect(";")
            return instance
        name = self.name()
        if self.token.text in ("(", "<") and not constant:
            return self._routine(line, name, kind)
        if constant and self.token.text != "=":
            raise self.expected("'='")
        value = self.expression() if self.accept("=") else None
        self.expect(";")
        return Variable(line, name, kind, value, "const" * constant)

    def _new_type(self) -> str:
        name = self.name()
        self.type_names.add(name)
        self._no_type_parameters()
        return name

    def _no_type_parameters(self) -> None:
        if self.token.text == "<":
            raise unsupported("a generic declaration", line=self.token.line)

    def _field(self) -> Variable:
        self.annotations()
        line, kind, name = self.token.line, self.type(), self.name()
        if self.token.text == "[":
            raise unsupported("an array", "a header stack is written as in mpls_t[4] labels", line)
        self.expect(";")
        return Variable(line, name, kind)

    def _member(self) -> tuple[str, Expression | None]:
        return self.name(), self.expression() if self.accept("=") else None

    def _params(self) -> tuple[Variable, ...]:
        self._no_type_parameters()
        self.expect("(")
        return self.separated(self._param, ")")

    def _param(self) -> Variable:
        annotations, line = self.annotations(), self.token.line
        direction = self.take().text if self.token.text in ("in", "out", "inout") else ""
        kind, name = self.type(), self.name()
        value = self.expression() if self.accept("=") else None
        return Variable(line, name, kind, value, direction, annotations=annotations)

    def _routine(self, line: int, name: str, result: syntax.TypeName | None) -> syntax.Routine:
        params = self._params()
        self.mentions = set()
        body = self._block()
        return syntax.Routine(line, name, params, body, result, frozenset(self.mentions))

    def _component(self) -> syntax.Component:
        word, name, params = self.take(), self.name(), self._params()
        if self.token.text == ";":
            raise unsupported(f"a {word.text} type declaration", line=word.line)
        constructor = self._params() if self.token.text == "(" else ()
        self.expect("{")
        declared, states, body = [], [], None
        while self._after_annotations() not in ("state", "apply", "}"):
            declared.append(self.declaration())
        if word.text == "control":
            self.expect("apply")
            body = self._block()
        else:
            while self._after_annotations() == "state":
                states.append(self._state())
        self.expect("}")
        return syntax.Component(word.line, name, params, constructor, tuple(declared), tuple(states), body)

    def _after_annotations(self) -> str:
        start = self.position
        self.annotations()
        text, self.position = self.token.text, start
        return text

    def _odds(self) -> float:
        annotations = self.annotations()
        return syntax.LIKELY if "likely" in annotations else 1 / syntax.LIKELY if "unlikely" in annotations else 1

    def _state(self) -> syntax.State:
        odds = self._odds()
        line, name = self.take().line, self.name()
        self.expect("{")
        statements = []
        while self.token.text not in ("transition", "}"):
            statements.append(self._statement())
        keys: tuple[Expression, ...] = ()
        if not self.accept("transition"):
            cases: tuple[Row, ...] = (Row(line, (), Expression(line, "name", "reject")),)
        elif self.accept("select"):
            self.expect("(")
            keys = self.separated(self.expression, ")")
            cases = self.braced(self._row)
        else:
            cases = (Row(self.token.line, (), Expression(self.token.line, "name", self.name())),)
            self.expect(";")
        self.expect("}")
        return syntax.State(line, name, tuple(statements), keys, cases, odds)

    def _row(self) -> Row:
        line = self.token.line
        if self.token.text == "const" or (self.token.text == "priority" and self.ahead(1).text == "="):
            raise unsupported(f"an entry with its own {self.token.text}", "list the entries by priority", line)
        keysets = self.keysets()
        self.expect(":")
        row = Row(line, keysets, self.expression(), self.annotations())
        self.expect(";")
        return row

    def _table(self, line: int) -> syntax.Table:
        name = self.name()
        keys: tuple[syntax.TableKey, ...] = ()
        actions, entries = None, None
        properties, seen, constant = {}, set(), set()
        self.expect("{")
        while not self.accept("}"):
            self.annotations()
            is_constant, at, word = self.accept("const"), self.token.line, self.name()
            if word in seen:
                raise SourceError(f"table {name} has two properties named {word}", line=at)
            seen.add(word)
            if is_constant:
                constant.add(word)
            self.expect("=")
            if word == "key":
                keys = self.braced(self._key)
            elif word == "actions":
                actions = self.braced(self._listed_action)
            elif word == "entries":
                entries = self.braced(self._row)
            else:
                properties[word] = self.expression()
                self.expect(";")
        if actions is None:
            raise SourceError(f"table {name} has no actions", line=line)
        return syntax.Table(line, name, keys, actions, entries, properties, frozenset(constant))

    def _key(self) -> syntax.TableKey:
        start = self.position
        value = self.expression()
        text = "".join(token.text for token in self.tokens[start : self.position])
        self.expect(":")
        key = syntax.TableKey(value.line, text, value, self.name(), annotations=self.annotations())
        self.expect(";")
        return key

    def _listed_action(self) -> Row:
        annotations = self.annotations()
        row = Row(self.token.line, (), self.expression(), annotations)
        self.expect(";")
        return row

    def _block(self) -> syntax.Block:
        self.annotations()
        return syntax.Block(self.token.line, self.braced(self._statement))

    def _statement(self) -> Node:
        self.annotations()
        with self.nested():
            line = self.token.line
            if self.token.text == "{":
                return self._block()
            if self.accept("if"):
                condition, odds, then = self._bracketed(), self._odds(), self._branch()
                if not self.accept("else"):
                    return syntax.Conditional(line, condition, then, None, odds)
                odds /= self._odds()
                return syntax.Conditional(line, condition, then, self._branch(), odds)
            if self.accept("switch"):
                return syntax.Switch(line, self._bracketed(), self.braced(self._case))
            if self.token.text == "const" or self.at_type() or self._at_two_names():
                return self._typed()
            found = self._simple_statement(line)
            self.expect(";")
            return found

    def _at_two_names(self) -> bool:
        """A declaration whose type is unknown, which is better reported as that."""
        return self.token.kind == self.ahead(1).kind == "name" and self.token.text != "return"

    def _simple_statement(self, line: int) -> Node:
        if self.token.text == ";":
            return syntax.Block(line, ())
        if self.accept("exit"):
            return syntax.Exit(line)
        if self.accept("return"):
            return syntax.Return(line, None if self.token.text == ";" else self.expression())
        target = self.expression()
        if self.token.text in _ASSIGNMENTS:
            return syntax.Assignment(line, target, self.take().text[:-1], self.expression())
        if target.kind != "call":
            raise self.expected("an assignment or a call")
        return target

    def _branch(self) -> Node:
        found = self._statement()
        if isinstance(found, Declaration):
            raise SourceError("a declaration cannot be the branch of an if", "put braces around it", found.line)
        return found

    def _bracketed(self) -> Expression:
        self.expect("(")
        found = self.expression()
        self.expect(")")
        return found

    def _case(self) -> tuple[tuple[Expression, ...], syntax.Block]:
        """Labels that fall through, and the block that they share."""
        labels: list[Expression] = []
        while not labels or self.token.text not in ("{", "@", "}"):
            labels.append(self.expression())
            self.expect(":")
        return tuple(labels), syntax.Block(self.token.line, ()) if self.token.text == "}" else self._block()
