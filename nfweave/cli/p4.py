"""The commands about P4 programs, and the pipeline that runs them."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from nfweave.cli.options import JsonFlag

commands = typer.Typer(name="p4", help="Work with P4 programs, and the pipeline that runs them.", no_args_is_help=True)


@commands.command()
def check(
    program: Annotated[Path, typer.Argument(metavar="FILE", help="P4-16 source for v1model.")],
    entries: Annotated[Path | None, typer.Option(metavar="FILE", help="Check these too: YAML, as in `config`.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check a program, and list what the control plane can fill and what it takes of a switch."""
    from nfweave.models.p4.summary import lines_of, summary_of

    summary = summary_of(program, entries)
    print(json.dumps(summary, indent=1) if as_json else "\n".join(lines_of(summary)))


@commands.command()
def pipeline(folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> None:
    """Write the hypervisor's P4Info, and its P4-16 source for BMv2, which no P4 compiler has been run on."""
    from google.protobuf import text_format

    from nfweave.models.p4.bmv2 import source_of
    from nfweave.models.p4.pipeline import PIPELINE
    from nfweave.models.p4.runtime.p4info import p4info_of
    from nfweave.orchestrator.output import write_files

    texts = {
        "hypervisor.p4": source_of(PIPELINE),
        "hypervisor.p4info.txtpb": text_format.MessageToString(p4info_of(PIPELINE)),
    }
    write_files(folder, texts)
    print(f"Wrote {' and '.join(str(folder / name) for name in texts)}", file=sys.stderr)
