"""One self-contained HTML page about a study."""

from itertools import groupby
from typing import Any

from nfweave.dashboards.formats import show
from nfweave.dashboards.html import render
from nfweave.dashboards.network_map import draw_network
from nfweave.dashboards.page import Bars, Lines, Map, Page, Table

MOST_ROWS = 20_000


def render_study(page: Page) -> str:
    from nfweave.dashboards.charts import draw

    blocks: list[tuple[str, Any]] = []
    data: dict[str, Any] = {"tables": {}, "map": None}
    shown = (each for each in page.sections if not isinstance(each, Table) or each.rows)
    for _, run in groupby(shown, lambda each: isinstance(each, Lines | Bars) or id(each)):
        first, *others = run
        if isinstance(first, Table):
            blocks.append(("table", first))
            data["tables"][first.name] = _table_data(first, page.currency)
        elif isinstance(first, Map):
            blocks.append(("map", (first, draw_network(first.network, first.plan, first.ceiling))))
            data["map"] = _marks(first)
        else:
            charts = [each for each in (first, *others) if isinstance(each, Lines | Bars)]
            blocks.append(("charts", [(each, draw(each, "svg").decode()) for each in charts]))
    return render("study.html", ("study.js",), page=page, blocks=blocks, data=data, most_rows=MOST_ROWS)


def _table_data(table: Table, currency: str | None) -> dict[str, Any]:
    """A figure's cell is its value, to sort by, and its text."""
    columns = [column for column in table.columns if column.title]
    return {
        "columns": [[column.title, column.unit != "text"] for column in columns],
        "rows": [
            [
                text if column.unit == "text" else [None if text == "-" else row[column.key], text]
                for column in columns
                for text in [show(row[column.key], column.unit, currency, signed=column.signed)]
            ]
            for row in table.rows[:MOST_ROWS]
        ],
    }


def _marks(view: Map) -> dict[str, list[int]]:
    links = {name: number for number, name in enumerate(view.network.links)}
    sites = {name: number for number, name in enumerate(view.network.sites)}
    return {
        "links": [links[name] for name in view.chosen_links],
        "stops": [sites[name] for name in view.chosen_sites],
        "badLinks": [links[name] for name in view.bad_links],
        "badSites": [sites[name] for name in view.bad_sites],
    }
