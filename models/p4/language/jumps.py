"""Statements that only the front end has, and the rewriting of `return` and `exit` into conditions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from nfweave.models.p4 import ir
from nfweave.models.p4.language import limits, words
from nfweave.models.p4.language.builder import Builder


class Jump(Enum):
    RETURN = "return"
    EXIT = "exit"


@dataclass(frozen=True, slots=True)
class Reject:
    error: int


@dataclass(frozen=True, slots=True)
class Fork:
    """In a parser: the block for the value of `key`, or else `default`."""

    key: ir.Expr
    blocks: tuple[tuple[tuple[int, ...], tuple[Any, ...]], ...]
    default: tuple[Any, ...]


@dataclass(frozen=True, slots=True)
class Emit:
    header: str


def branches(statement: object) -> list[ir.Block]:
    if isinstance(statement, ir.If):
        return [statement.then, statement.otherwise]
    if isinstance(statement, ir.Apply):
        return [statement.hit, statement.miss, *(block for _, block in statement.cases)]
    return []


def with_branches(statement: Any, change: Callable[[ir.Block], ir.Block]) -> Any:
    if isinstance(statement, ir.If):
        return replace(statement, then=change(statement.then), otherwise=change(statement.otherwise))
    if isinstance(statement, ir.Apply):
        cases = tuple((actions, change(block)) for actions, block in statement.cases)
        return ir.Apply(statement.table, change(statement.hit), change(statement.miss), cases)
    return statement


def repeated(build: Builder, block: ir.Block) -> ir.Block:
    """Counts another use of a block against the limit, as the switch will hold another copy."""
    build.spend(len(block))
    for item in block:
        for inner in branches(item):
            repeated(build, inner)
    return block


def may(build: Builder, block: Sequence[Any], jump: Jump) -> bool:
    build.spend(len(block) / 8)
    return any(item is jump or any(may(build, inner, jump) for inner in branches(item)) for item in block)


def must(block: Sequence[Any], jump: Jump) -> bool:
    return any(
        item is jump or (isinstance(item, ir.If) and must(item.then, jump) and must(item.otherwise, jump))
        for item in block
    )


def without(build: Builder, block: Sequence[Any], jump: Jump, flag: ir.Ref | None = None, depth: int = 0) -> ir.Block:
    """The block, with what a jump would skip put under conditions. Where it jumps, it sets `flag`."""
    if depth > limits.NESTING:
        raise limits.too_deep()

    def inner(statements: Sequence[Any], mark: ir.Ref | None = flag) -> ir.Block:
        return without(build, statements, jump, mark, depth + 1)

    position = next((index for index, item in enumerate(block) if may(build, (item,), jump)), None)
    if position is None:
        return tuple(block)
    before, item, rest = tuple(block[:position]), block[position], tuple(block[position + 1 :])
    if item is jump:
        return (*before, ir.Assign(flag, words.TRUE)) if flag else before
    if not rest:
        return (*before, with_branches(item, inner))
    if isinstance(item, ir.If) and must(item.then, jump):
        return (*before, replace(item, then=inner(item.then), otherwise=inner(item.otherwise + rest)))
    if isinstance(item, ir.If) and must(item.otherwise, jump):
        return (*before, replace(item, then=inner(item.then + rest), otherwise=inner(item.otherwise)))
    jumped = flag or build.temporary(1)
    if not flag and not build.context.once:
        before = (*before, ir.Assign(jumped, words.FALSE))
    marked = with_branches(item, lambda branch: inner(branch, jumped))
    return (*before, marked, ir.If(words.negated(jumped), inner(rest)))


def exit_if_exited(build: Builder) -> Any:
    then: Any = (Jump.EXIT,)
    return ir.If(build.exited(), then)
