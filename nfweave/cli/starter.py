"""`init`: a copy of an example, with the schema that lets an editor check it."""

from pathlib import Path

from nfweave.models.errors import Fault, InputError
from nfweave.models.schema import json_schema
from nfweave.orchestrator.output import write_files
from nfweave.scenarios.examples import companions, example_path

_SCHEMA = "scenario.schema.json"


def write_starter(path: Path, example: str) -> Path:
    if path.suffix.lower() == ".json":
        raise InputError(Fault("the starter is YAML, with comments", f"name it {path.with_suffix('.yaml')}"))
    if path.is_dir() or not path.suffix:
        path /= "scenario.yaml"
    texts = {path.name: f"# yaml-language-server: $schema={_SCHEMA}\n{example_path(example).read_text('utf-8')}"}
    texts |= {companion.name: companion.read_text("utf-8") for companion in companions(example)}
    for name in texts:
        if (path.parent / name).exists():
            raise InputError(Fault("the file exists already", "choose another path", str(path.parent / name)))
    if not (path.parent / _SCHEMA).exists():
        texts[_SCHEMA] = json_schema("scenario")
    write_files(path.parent, texts)
    return path
