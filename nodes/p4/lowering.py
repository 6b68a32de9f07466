"""The fixed pipeline's description, as SWX's instructions."""

from collections.abc import Iterable, Iterator
from itertools import count

from nfweave.models.p4.pipeline import description as terms
from nfweave.nodes.p4.layout import WINDOW, Action, Pipeline, Table

_OPERATIONS = {"": "mov", "+": "add", "-": "sub", "&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "shr"}
_JUMPS = {"==": "jmpeq", "!=": "jmpneq", "<": "jmplt", ">": "jmpgt"}
_CALLS = {
    **{name: f"e.window.{name}" for name in ("open", "get", "put", "checksum", "resize", "copy")},
    **{f"hash_{name}": f"e.hash.{name}" for name in ("start", "add", "bytes", "finish")},
    "meter": "e.meters.execute",
    "digest": "f.digest",
}
_MAILBOXES = {"arrival": "f.arrival", "hash": "e.hash", "meter": "e.meters"}


def lowered(pipeline: terms.Pipeline) -> Pipeline:
    """Names, and the order of keys and arguments, stay as they are. Arrays grow to powers of two."""
    lower = _Lowering(pipeline)
    own = [name for name in pipeline.fields if lower.operand(name).startswith("m.")]
    return {
        "structs": {
            "fields": _words([*own, "spare"]),
            "digest": _words(pipeline.digest),
            **{f"of_{name}": _words(action.params) for name, action in pipeline.actions.items() if action.params},
        },
        "metadata": "fields",
        "digest": "digest",
        "window": max(
            key.width // 8 for table in pipeline.tables.values() for key in table.keys if key.field == WINDOW
        ),
        "registers": {
            name: _rounded(size) for name, size in {"variables": pipeline.variables, **pipeline.registers}.items()
        },
        "meters": {name: _rounded(size) for name, size in pipeline.meters.items()},
        "actions": {name: lower.action(name) for name in pipeline.actions},
        "tables": {name: lower.table(table) for name, table in pipeline.tables.items()},
        # Resubmission is a jump back: SWX lets a pipeline loop, and the packet stays where it is.
        "instructions": _labelled(
            ["rx m.spare", "extern f.arrival", *lower.all(pipeline.entrance), "LAP :", *lower.all(pipeline.lap)]
        ),
    }


def _words(names: Iterable[str]) -> list[tuple[str, int]]:
    return [(name, 64) for name in names]


def _rounded(size: int) -> int:
    return 1 << (size - 1).bit_length()


def _labelled(lines: Iterable[str]) -> list[str]:
    """Each label joins the instruction that follows. Labels that meet become one."""
    instructions: list[str] = []
    labels: list[str] = []
    same = {}
    for line in lines:
        if line.endswith(" :"):
            labels.append(line.removesuffix(" :"))
            same[labels[-1]] = labels[0]
        else:
            instructions.append(f"{labels[0]} : {line}" if labels else line)
            labels = []
    return [" ".join(same.get(word, word) for word in line.split()) for line in instructions]


class _Lowering:
    def __init__(self, pipeline: terms.Pipeline) -> None:
        self._pipeline = pipeline
        self._labels = (f"L{number}" for number in count())

    def operand(self, operand: terms.Operand) -> str:
        if isinstance(operand, int):
            return hex(operand)
        if isinstance(operand, terms.Arg):
            return f"t.{operand.name}"
        if operand == "passes":
            return "f.arrival.zero"
        unit, _, member = operand.partition("_")
        if unit in _MAILBOXES:
            return f"{_MAILBOXES[unit]}.{member}"
        if operand in self._pipeline.digest:
            return f"f.digest.{operand}"
        return f"e.window.{operand}" if operand in ("where", "value") else f"m.{operand}"

    def table(self, table: terms.Table) -> Table:
        key = [(WINDOW if each.field == WINDOW else self.operand(each.field), each.kind) for each in table.keys]
        return {"key": key, "actions": table.actions, "default": table.default, "size": table.size}

    def action(self, name: str) -> Action:
        action = self._pipeline.actions[name]
        ending = [] if terms.Send() in action.body else ["return"]
        lowered: Action = {"instructions": _labelled([*self.all(action.body), *ending])}
        if action.params:
            lowered["args"] = f"of_{name}"
        return lowered

    def all(self, statements: Iterable[terms.Control]) -> Iterator[str]:
        for statement in statements:
            yield from self._one(statement)

    def _one(self, statement: terms.Control) -> Iterator[str]:
        match statement:
            case terms.Assign(target, op, source, when):
                line = f"{_OPERATIONS[op]} {self.operand(target)} {self.operand(source)}"
                yield from self._only_if(when, [line]) if when else [line]
            case terms.Load(target, array, index):
                yield f"regrd {self.operand(target)} {array} {self.operand(index)}"
            case terms.Store(array, index, op, value):
                if isinstance(index, int) and isinstance(value, int):  # SWX 22.11 would take the wrong array
                    yield f"mov m.spare {index}"
                    index = "spare"
                yield f"{'regadd' if op else 'regwr'} {array} {self.operand(index)} {self.operand(value)}"
            case terms.Call(name):
                yield f"extern {_CALLS[name]}"
            case terms.Send():
                yield "tx m.route"
            case terms.Apply(table):
                yield f"table {table}"
            case terms.If(test, then):
                yield from self._only_if(test, self.all(then))
            case terms.Resubmit():
                yield "jmp LAP"

    def _only_if(self, test: terms.Test, lines: Iterable[str]) -> Iterator[str]:
        left, right, after = self.operand(test.left), self.operand(test.right), next(self._labels)
        if test.op in ("==", "!="):
            yield f"{_JUMPS['!=' if test.op == '==' else '==']} {after} {left} {right}"
        elif isinstance(test.right, int):
            yield (
                f"jmpgt {after} {left} {test.right - 1}" if test.op == "<" else f"jmplt {after} {left} {test.right + 1}"
            )
        else:  # SWX has no jump for "at least" or "at most"
            yield f"{_JUMPS['<' if test.op == '>' else '>']} {after} {left} {right}"
            yield f"jmpeq {after} {left} {right}"
        yield from lines
        yield f"{after} :"
