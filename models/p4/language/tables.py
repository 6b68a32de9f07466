"""Tables: their keys, their actions with the control plane's parameters left open, and the entries in the source."""

from dataclasses import replace
from math import prod
from typing import cast, get_args

from nfweave.models.errors import BadValueError, shorten
from nfweave.models.p4 import ir, matching
from nfweave.models.p4.ir import ones
from nfweave.models.p4.language import calls, expressions, jumps, keysets, limits, scopes, syntax, values, words
from nfweave.models.p4.language.builder import Builder
from nfweave.models.p4.language.jumps import Jump
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.scopes import Routine, Scope
from nfweave.models.p4.language.syntax import Expression
from nfweave.models.p4.language.types import Bits, Named

DEFAULT_SIZE = 1024
_NUMBER = ir.Param("#entry", 32)


def declare(build: Builder, scope: Scope, node: syntax.Table) -> scopes.Table:
    name = build.claim(node)
    for word, value in node.properties.items():
        if word not in ("default_action", "size", "counters", "meters"):
            raise unsupported(f"the table property {word}", line=value.line)
    direct = [_direct(build, scope, node, word, name) for word in ("counters", "meters") if word in node.properties]
    with build.aside() as prelude:
        subjects = expressions.in_order(build, scope, [key.value for key in node.keys])
    keys = [_key(build, key, subject) for key, subject in zip(node.keys, subjects, strict=True)]
    if len({key.name for key, _ in keys}) < len(keys):
        raise SourceError(f"two keys of table {name} have the same name", 'give one another with @name("...")')
    if sum(key.kind == "lpm" for key, _ in keys) > 1:
        raise SourceError(f"table {name} has more than one lpm key")

    menu = _Menu(build, scope, name, direct)
    for row in node.actions:
        with build.at(row):
            menu.add(row)
    default = menu.default(node.properties.get("default_action"))
    table = ir.Table(
        name,
        tuple(key for key, _ in keys),
        tuple(menu.actions.values()),
        default,
        _size(build, scope, node),
        const_entries="entries" in node.constant,
        const_default="default_action" in node.constant,
        numbered=bool(direct),
        line=node.line,
        meter=next((extern.name for extern in direct if extern.kind == "direct_meter"), None),
    )
    table = _with_entries(build, scope, node, table, [kind for _, kind in keys], menu)
    build.tables[name] = replace(table, default=matching.numbered(table, default, table.size))
    for extern in direct:
        if extern.kind == "direct_counter":
            build.counters[extern.name] = ir.Counter(extern.name, table.size)
        else:
            build.meters[extern.name] = ir.Meter(extern.name, table.size, "bytes" if extern.by_bytes else "packets")
    return scopes.Table(name, tuple(prelude), menu.names, tuple(menu.actions), menu.exits)


def _direct(build: Builder, scope: Scope, node: syntax.Table, word: str, table: str) -> scopes.Extern:
    value, kind = node.properties[word], f"direct_{word[:-1]}"
    if value.kind == "call":
        raise unsupported(f"a {kind} made inside a table", "declare it before the table", value.line)
    found = expressions.entity(build, scope, value)
    if not isinstance(found, scopes.Extern) or found.kind != kind:
        raise SourceError(f"a table's {word} must be a {kind}", line=value.line)
    if found.table is not None or not node.keys:
        raise SourceError(f"{found.name} must belong to just one table, which has a key", line=value.line)
    found.table = table
    return found


def _key(build: Builder, node: syntax.TableKey, subject: values.Value) -> tuple[ir.Key, Bits | Named]:
    with build.at(node):
        if node.kind not in build.match_kinds:
            raise SourceError(f"{node.kind} is not a match kind", "use exact, lpm, ternary, range or optional")
        if node.kind not in get_args(ir.MatchKind):
            raise unsupported(f"the match kind {node.kind}")
        if not isinstance(subject, values.Scalar):
            raise SourceError(f"a key cannot have type {subject.type}")
        name = node.annotations.get("name", node.name)
        if not name.isprintable() or not 0 < len(name) <= 2 * limits.NAME_CHARACTERS:
            raise SourceError(f"a key cannot be named {shorten(name)}", 'give it a short name with @name("...")')
        return ir.Key(name, cast(ir.MatchKind, node.kind), words.words(subject.parts)), subject.type


def _size(build: Builder, scope: Scope, node: syntax.Table) -> int:
    size = expressions.integer(build, scope, node.properties["size"]) if "size" in node.properties else DEFAULT_SIZE
    if not 0 <= size <= limits.TABLE_SIZE:
        raise SourceError(f"a table's size must be from 0 to {limits.TABLE_SIZE:,}", line=node.properties["size"].line)
    return size if node.keys else 0


def _with_entries(
    build: Builder, scope: Scope, node: syntax.Table, table: ir.Table, kinds: list[Bits | Named], menu: "_Menu"
) -> ir.Table:
    if node.entries is None:
        return table
    if not table.keys:
        raise SourceError(f"table {table.name} has entries and no key")
    rows = matching.Rows(table, limits.PROGRAM_ENTRIES)
    for number, row in enumerate(node.entries):
        with build.at(row):
            if "priority" in row.annotations:
                raise unsupported("@priority", "list the entries by priority, the highest first")
            choices = []
            for key, kind, keyset in zip(table.keys, kinds, keysets.spread(row.keysets, len(kinds)), strict=True):
                if (
                    keyset.kind in ("&&&", "..")
                    and key.kind not in (("range",), ("lpm", "ternary"))[keyset.kind == "&&&"]
                ):
                    raise SourceError(f"{key.kind} key {key.name} cannot be matched with {keyset.kind}")
                choices.append(keysets.patterns(build, scope, keyset, kind))
            build.spend(len(choices) * min(prod(map(len, choices)), limits.PROGRAM_ENTRIES) / 4)
            try:
                rows.add(choices, len(node.entries) - number, menu.call(row.outcome, "defaultonly"))
            except BadValueError as error:
                raise SourceError(error.cause, error.fix) from None
    build.spend(len(rows.entries))
    size = len(rows.entries) if table.const_entries else max(table.size, len(rows.entries))
    return replace(table, entries=tuple(rows.entries), size=max(size, rows.count))


class _Menu:
    """A table's actions."""

    def __init__(self, build: Builder, scope: Scope, table: str, direct: list[scopes.Extern]) -> None:
        self._build, self._scope, self._table, self._direct = build, scope, table, direct
        self._bound: dict[Routine, dict[str, Expression]] = {}
        self.actions: dict[str, ir.Action] = {}
        self.names: dict[Routine, str] = {}
        self.exits = False

    def _parts(self, node: Expression) -> tuple[Routine, Expression]:
        call = node if node.kind == "call" else Expression(node.line, "call", operands=(node,))
        routine = expressions.entity(self._build, self._scope, call.operands[0])
        if not isinstance(routine, Routine) or routine.syntax.result is not None or call.types:
            raise SourceError(f"{call.operands[0].text or 'this'} is not an action")
        return routine, call

    def add(self, row: syntax.Row) -> None:
        build = self._build
        routine, call = self._parts(row.outcome)
        if routine.name in self.actions:
            raise SourceError(f"table {self._table} has two actions named {routine.name}")
        directed = [param for param in routine.syntax.params if param.qualifier]
        params, arguments = [], []
        for index, param in enumerate(routine.syntax.params[len(directed) :]):
            kind = expressions.type_of(build, routine.scope, param.type)
            if not isinstance(kind, Bits | Named):
                raise unsupported(f"an action parameter of type {kind} that the control plane gives", line=param.line)
            params.append(ir.Param(param.name, kind.width))
            arguments.append(values.Scalar(kind, words.words((ir.Arg(index, 0, kind.width),))))
        number = ir.Arg(len(params), 0, _NUMBER.width)
        self._bound[routine] = calls.matched(call, directed)
        with build.aside(inside="action", once=False, table=self._table, entry_number=number) as body:
            build.emit(*(ir.Count(extern.name, number) for extern in self._direct if extern.kind == "direct_counter"))
            reached = calls.reach(build, routine) if directed else set()
            binding = calls.bind(build, self._scope, routine.scope, directed, self._bound[routine], reached)
            calls.inline(build, routine, scopes.Binding([*binding.values, *arguments], binding.copies))
            self.exits |= jumps.may(build, body, Jump.EXIT)
            block = jumps.without(build, body, Jump.EXIT, build.exited())
        action = ir.Action(routine.name, (*params, _NUMBER) if self._direct else tuple(params), block)
        if "tableonly" in row.annotations:
            action = replace(action, scope="tableonly")
        elif "defaultonly" in row.annotations:
            action = replace(action, scope="defaultonly")
        self.actions[routine.name], self.names[routine] = action, routine.name

    def default(self, node: Expression | None) -> ir.Call:
        nothing = self._scope[".NoAction"]
        assert isinstance(nothing, Routine)
        if node is None and nothing not in self.names:
            self.add(syntax.Row(0, (), Expression(0, "name", ".NoAction"), {"defaultonly": ""}))
        with self._build.at(node or syntax.Node(0)):
            return self.call(node, "tableonly") if node else ir.Call(nothing.name)

    def call(self, node: Expression, barred: str) -> ir.Call:
        routine, call = self._parts(node)
        if routine not in self.names:
            raise SourceError(f"{routine.name} is not among the actions of table {self._table}")
        if self.actions[routine.name].scope == barred:
            raise SourceError(f"{routine.name} is @{barred} in table {self._table}")
        given = calls.matched(call, routine.syntax.params)
        arguments = []
        for param in routine.syntax.params:
            if param.qualifier:
                if _shape(given.get(param.name)) != _shape(self._bound[routine].get(param.name)):
                    raise SourceError(f"the argument for {param.name} must be the one in the table's actions")
                continue
            kind = expressions.type_of(self._build, routine.scope, param.type)
            value, scope = (given[param.name], self._scope) if param.name in given else (param.value, routine.scope)
            assert value is not None
            assert isinstance(kind, Bits | Named)
            number = values.known(expressions.constant(self._build, scope, value, kind)) or 0
            arguments.append(number & ones(kind.width))
        return ir.Call(routine.name, tuple(arguments))


def _shape(node: Expression | None) -> object:
    """What an expression says, wherever it stands."""
    return node and (node.kind, node.text, node.labels, [_shape(operand) for operand in node.operands])
