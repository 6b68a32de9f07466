"""The front end: P4-16 source for v1model, checked and lowered to the IR. docs/reference/p4.md gives the subset.

`tokens`, `phrases` and `grammar` read the text. One pass then checks types and emits the IR together, inlining every
call as it goes, so nothing can be emitted that was not checked.
"""

from collections.abc import Mapping

from nfweave.models.errors import Fault, InputError
from nfweave.models.p4 import ir
from nfweave.models.p4.language import architecture, declarations, grammar, limits, scopes, syntax, tidy, tokens
from nfweave.models.p4.language.builder import Builder
from nfweave.models.p4.language.limits import SourceError


def read_program(
    source: str, name: str, defines: Mapping[str, int] | None = None, library: Mapping[str, str] | None = None
) -> ir.Program:
    """`name` is the file's, for errors. Raises InputError.

    `defines` are macros, as a C compiler's -D gives, and `library` has the text of more files that it may include.
    """
    try:
        return _program(tokens.tokenize(source, defines or {}, library or {}), name)
    except SourceError as error:
        raise InputError(Fault(error.cause, error.fix, name, error.line or 1)) from None
    except RecursionError:  # the limit on nesting assumes that the caller has left most of Python's stack
        raise InputError(Fault(limits.too_deep().cause, None, name, 1)) from None


def _program(read: list[tokens.Token], name: str) -> ir.Program:
    build, scope = Builder(), scopes.Scope()
    program = None
    for node in grammar.parse(read):
        with build.at(node):
            if isinstance(node, syntax.Instantiation) and scope[node.type.name] == scopes.Builtin("V1Switch"):
                if node.name != "main" or program:
                    raise SourceError("a program has one V1Switch, which is named main")
                program = tidy.tidied(architecture.assemble(build, scope, node, name))
            else:
                declarations.declare(build, scope, node)
    declarations.check_unused(build)
    if program is None:
        raise SourceError("the program has no main", "end it with V1Switch(...) main;", read[-1].line)
    return program
