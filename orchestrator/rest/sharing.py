"""Who is cut off from the store of shared state, for the API and the metrics."""

from prometheus_client.core import GaugeMetricFamily, Metric

from nfweave.orchestrator.service.books import Books


def cut_off(books: Books) -> list[str]:
    """`service`, and devices by name."""
    parts = (name for name, each in books.parts.items() if each.down and name.startswith("store:"))
    return sorted(name.removeprefix("store:") for name in parts)


def store_gauge(books: Books) -> Metric:
    names = cut_off(books)
    family = GaugeMetricFamily("nfweave_store_cut_off", "Those that cannot use the shared state.", labels=["who"])
    family.add_metric(["service"], "service" in names)
    family.add_metric(["devices"], len(names) - ("service" in names))
    return family
