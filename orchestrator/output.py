"""Writing results so that an interrupted run leaves the earlier ones whole."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from nfweave.models.errors import Fault, InputError


@contextmanager
def _writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fault = Fault(f"cannot be written: {error.strerror}", "name a folder that you may write to", str(place))
        raise InputError(fault) from None


def prepare_folder(folder: Path) -> None:
    """Fail now, rather than after the work is done."""
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        probe = folder / f".nfweave-{os.getpid()}.tmp"
        probe.touch()
        probe.unlink()


def refuse_to_overwrite(paths: Iterable[Path], inputs: Iterable[str | os.PathLike[str]]) -> None:
    kept = {Path(each).resolve() for each in inputs}
    for path in (path for path in paths if path.resolve() in kept):
        raise InputError(Fault("this input would be overwritten", "name another folder for the output", str(path)))


def write_files(folder: Path, contents: Mapping[str, str | bytes]) -> None:
    """No file is replaced until all have been written in full."""
    prepare_folder(folder)
    drafts = {folder / f".{name}.{os.getpid()}.tmp": name for name in contents}
    with _writing(folder):
        try:
            for draft, name in drafts.items():
                with draft.open("wb") as stream:
                    content = contents[name]
                    stream.write(content.encode() if isinstance(content, str) else content)
                    stream.flush()
                    os.fsync(stream.fileno())
            for draft, name in drafts.items():
                draft.replace(folder / name)
        finally:
            for draft in drafts:
                draft.unlink(missing_ok=True)
