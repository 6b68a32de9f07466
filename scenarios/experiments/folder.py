"""The files that experiments leave, and the index of all that a folder holds."""

from pathlib import Path

from pydantic import ValidationError

from nfweave.dashboards.experiments import Chapter, render_index
from nfweave.dashboards.plates import draw_plate
from nfweave.dashboards.reproduction import Reproduction
from nfweave.models.errors import Fault, InputError
from nfweave.orchestrator.output import write_files
from nfweave.scenarios.experiments.papers import EVERY, PAPERS


def earlier_results(folder: Path) -> dict[str, Reproduction]:
    found = {}
    for path in filter(Path.exists, (folder / f"{name}.json" for name in EVERY)):
        try:
            found[path.stem] = Reproduction.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            fault = Fault("this is not an experiment's result", "move it, or name another folder", str(path))
            raise InputError(fault) from None
    return found


def save(folder: Path, found: Reproduction) -> None:
    files: dict[str, str | bytes] = {"json": found.model_dump_json(indent=1) + "\n"}
    if found.points:
        files |= {"csv": found.to_csv(), **draw_plate(found)}
    write_files(folder, {f"{found.name}.{form}": content for form, content in files.items()})


def write_index(folder: Path, results: dict[str, Reproduction]) -> None:
    chapters = [
        Chapter(paper.name, paper.citation, found, paper.left_out)
        for paper in PAPERS
        if (found := [results[entry.name] for entry in paper.entries if entry.name in results])
    ]
    paths = (folder / f"{name}.png" for name, found in results.items() if found.points)
    pictures = {path.stem: path.read_bytes() for path in paths if path.exists()}
    write_files(folder, {"index.html": render_index(chapters, pictures)})
