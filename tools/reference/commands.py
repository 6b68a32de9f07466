"""Every command and option, from the Typer application."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from typer.main import get_command

from nfweave.cli import app
from tools.reference.markdown import codes, document, line, link, table, with_default

_HEAD = ("Argument or option", "Default", "Meaning")
# An option that this many commands have alike is described once.
_COMMON = 7


def _walk(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    yield name, command
    for part, below in getattr(command, "commands", {}).items():
        yield from _walk(f"{name} {part}", below)


def _is_option(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "option")


def _written(parameter: Any, command: Any) -> str:
    if _is_option(parameter):
        return str(parameter.get_help_record(command.context_class(command))[0])
    return str(parameter.metavar or parameter.name.upper())


def _row(parameter: Any, command: Any) -> tuple[str, str, str]:
    default = parameter.default
    if parameter.required:
        shown = "required"
    elif parameter.secondary_opts and default is not None:
        shown = codes((parameter.opts if default else parameter.secondary_opts)[:1])
    else:
        shown = "" if default is False or default in (None, "", list) else codes([default])
    shown, meaning = with_default(parameter.help, shown)
    variable = f" Or set `{parameter.envvar}`." if parameter.envvar else ""
    return codes([_written(parameter, command)]), shown, meaning + variable


def _section(name: str, command: Any, common: list[tuple[str, str, str]], epilogs: set[str]) -> Iterator[str]:
    yield f"{'#' * (name.count(' ') + 1)} {name}"
    rows = [(each, _row(each, command)) for each in command.params]
    usage = [row[0].strip("`") for each, row in rows if not _is_option(each)]
    options = [(each, row) for each, row in rows if _is_option(each)]
    usage += [row[0].strip("`") for each, row in options if each.required]
    usage += [f"[{each.opts[0]}]" for each, row in options if row in common]
    usage += ["[OPTIONS]"] if any(row not in common and not each.required for each, row in options) else []
    yield " ".join(filter(None, [line(command.help), "" if command.epilog in epilogs else line(command.epilog)]))
    if usage:
        yield f"    {name} {' '.join(usage)}"
    yield table(_HEAD, [row for each, row in rows if row not in common and (_is_option(each) or row[2])])


def page() -> str:
    (_, root), *commands = _walk("nfweave", get_command(app))
    counts = Counter(_row(each, command) for _, command in commands for each in command.params)
    common = [row for row, count in counts.items() if count >= _COMMON and row[2]]
    epilogs = {text for text, count in Counter(each.epilog for _, each in commands).items() if count >= _COMMON} - {
        None
    }
    parts = [
        f"{line(root.epilog)} Progress and messages go to standard error.",
        *(f"The commands that take `--url` call a running service. {line(text)}" for text in sorted(epilogs)),
        table(
            ("Command", "Does"), [(link(f"nfweave {name}"), line(each.help)) for name, each in root.commands.items()]
        ),
        "## Common arguments and options",
        "A command's usage line shows which of these it takes.",
        table(_HEAD, common),
        *(part for name, command in commands for part in _section(name, command, common, epilogs)),
    ]
    return document("Commands", "`nfweave/cli`", parts)
