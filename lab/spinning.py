"""The plug-ins in nodes/plugins. `spin` is a function of any complexity, whose settings are `{"cycles": N}`."""

from pathlib import Path

from nfweave.lab.programs import run
from nfweave.models.blocks import Behaviour
from nfweave.nodes.server.build import INCLUDE, SOURCES

SPIN = Behaviour.model_validate({"blocks": [{"type": "spin", "reads": "length"}]})


def build_plugin(name: str, folder: Path) -> Path:
    """The library, for a node's `plugins`."""
    library = folder / f"{name}.so"
    run("cc", "-O2", "-shared", "-fPIC", f"-I{INCLUDE}", SOURCES.parent / "plugins" / f"{name}.c", "-o", library)
    return library
