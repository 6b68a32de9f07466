"""Fills a template into one page that needs nothing else."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from nfweave.dashboards.network_map import NetworkMap

if TYPE_CHECKING:
    import jinja2


def _asset(name: str) -> str:
    return files("nfweave.dashboards").joinpath("assets", name).read_text("utf-8")


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    loader = jinja2.FunctionLoader(_asset)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def render(template: str, scripts: tuple[str, ...], **values: Any) -> str:
    """The page may run these scripts and no other."""
    script = "\n".join(map(_asset, ("format.js", "table.js", "map.js", *scripts)))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _environment().get_template(template)
    return page.render(style=_asset("report.css"), script=script, script_hash=digest, **values)


def render_map(drawing: NetworkMap, ceiling: float) -> str:
    """The reports' figure alone."""
    return _environment().get_template("figure.html").render(map=drawing, ceiling=ceiling)
