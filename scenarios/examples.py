"""The examples that ship with nfweave."""

from pathlib import Path

from nfweave.models.errors import Fault, InputError, shorten, suggest

_FOLDER = Path(__file__).parent


def example_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def example_path(name: str) -> Path:
    if name not in example_names():
        raise InputError(Fault(f"there is no example {shorten(name)}", suggest(name, example_names())))
    return _FOLDER / f"{name}.yaml"


def companions(name: str) -> list[Path]:
    """The data files that an example reads from beside it."""
    return sorted(_FOLDER.glob(f"{name}-*.csv"))
