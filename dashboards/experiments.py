"""One self-contained HTML page that collects experiments."""

import base64
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nfweave.dashboards.formats import show
from nfweave.dashboards.html import render
from nfweave.dashboards.reproduction import Reproduction


class Chapter(NamedTuple):
    paper: str
    citation: str
    found: Sequence[Reproduction]
    left_out: Mapping[str, str]


def render_index(chapters: Sequence[Chapter], pictures: Mapping[str, bytes]) -> str:
    """`pictures` holds each experiment's PNG, by its name."""
    return render(
        "experiments.html",
        (),
        chapters=chapters,
        tally=Counter(verdict.outcome for chapter in chapters for each in chapter.found for verdict in each.verdicts),
        pictures={name: base64.b64encode(picture).decode() for name, picture in pictures.items()},
        show=show,
        data={},
    )
