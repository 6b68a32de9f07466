"""What needs no service: each command, the Python call that does the same, and the report that they write."""

import shutil
from functools import cache, partial
from typing import NamedTuple

import nfweave
from benchmarks.survey.browsing import browsing
from benchmarks.survey.inputs import WARM_UP, Inputs, without
from benchmarks.survey.timing import command


class Feature(NamedTuple):
    arguments: tuple
    call: object = None
    """If its answer can be saved, it is, and the command is given --out."""


def planning(given, plan):
    scenario, link, model = given.scenario, f"link:{given.link}", given.folder / "model.lp"
    # The exact model has no availability, and splits no chain.
    chains = [without(each, "min_availability") | {"rate": "100Mbps"} for each in given.document["chains"]]
    plain = given.write("plain.yaml", given.document | {"chains": chains})
    grown = given.folder / "grown" / "whatif-plan.json"
    if not grown.exists():
        nfweave.whatif(scenario, {"scale": 1.2}, plan=plan, buy=True, simulate=False).save(grown.parent)
    planned = cache(lambda: nfweave.Result(nfweave.load(scenario), nfweave.Plan.model_validate_json(plan.read_text())))
    return {
        "check": Feature(("check", scenario), partial(nfweave.load, scenario)),
        "plan": Feature(("plan", scenario, "--out"), partial(nfweave.plan, scenario)),
        "plan, online": Feature(
            ("plan", scenario, "--solver", "online", "--no-simulate", "--out"),
            partial(nfweave.plan, scenario, solver="online", simulate=False),
        ),
        "report": Feature((), lambda: planned().to_html()),
        "verify": Feature(("verify", scenario, plan, "--out"), partial(nfweave.review, scenario, plan)),
        "simulate": Feature(("simulate", scenario, plan, "--out"), partial(nfweave.simulate, scenario, plan)),
        "diff": Feature(("diff", plan, grown, "--out"), partial(nfweave.diff, plan, grown)),
        "trace": Feature(
            ("trace", scenario, "--plan", plan, "--chain", "chain-1"),
            partial(nfweave.trace, scenario, plan, chain="chain-1"),
        ),
        "what-if": Feature(
            ("whatif", scenario, "--plan", plan, "--fail", link, "--no-simulate", "--out"),
            partial(nfweave.whatif, scenario, {"fail": link}, plan=plan, simulate=False),
        ),
        "model": Feature(("model", plain, model), partial(nfweave.export_model, plain, model)),
    }


def studies(given, plan):
    scenario, day, study = given.scenario, given.day(), given.study()
    forecast, bounds = {"periods": [{"growth": "30%"}] * 2}, ["4ms", "8ms", "20ms"]
    return {
        "N-1": Feature(("n-1", scenario, "--plan", plan, "--out"), partial(nfweave.n_minus_1, scenario, plan=plan)),
        "headroom": Feature(
            ("headroom", scenario, "--plan", plan, "--out"), partial(nfweave.headroom, scenario, plan=plan)
        ),
        "purchase": Feature(
            ("purchase", scenario, "--growth", "30%", "--periods", 2, "--time-limit", "3s", "--out"),
            partial(nfweave.purchase, scenario, forecast, time_limit="3s"),
        ),
        "trade-off": Feature(
            ("tradeoff", scenario, "--bounds", ",".join(bounds), "--out"),
            partial(nfweave.tradeoff, scenario, bounds=bounds),
        ),
        "timeline": Feature(("timeline", day, "--out"), partial(nfweave.timeline, day)),
        "sweep": Feature(("sweep", study, "--out"), partial(nfweave.sweep, study)),
    }


def packets(given, _):
    files = given.replayed(), given.capture("mixed"), given.folder / "left.pcap"
    labelled = {"mixed": files[1], "short": given.capture("short", (64, 90, 200))}
    program = given.write("program.p4", given.program())
    entries = given.write("entries.yaml", {"tables": {"t0": {"entries": given.entries()}}})
    return {
        **{
            f"replay, {kind}": Feature(("replay", *files, "--on", kind), partial(nfweave.replay, *files, on=kind))
            for kind in ("server", "p4", "fpga")
        },
        "synapses choose": Feature(
            ("synapses", "choose", *(f"{label}={path}" for label, path in labelled.items())),
            partial(nfweave.choose_bins, labelled),
        ),
        "P4 compile": Feature(("p4", "check", program)),
        "P4 compile, with entries": Feature(("p4", "check", program, "--entries", entries)),
    }


def fixed(given, _):
    """Their input has no size."""
    commands = "--help", "catalogue", "schema scenario", "topology sndlib/germany50", "experiment list", "doctor"
    pipeline = Feature(("p4", "pipeline", given.folder / "pipeline"))
    return {each: Feature(tuple(each.split())) for each in commands} | {"p4 pipeline": pipeline}


PARTS = {each.__name__: each for each in (fixed, planning, studies, packets)}


def _features(part, given):
    plan = given.folder / "plan.json"
    if part in (planning, studies) and not plan.exists():
        nfweave.plan(given.scenario, time_limit="1s").save(given.folder)
    return part(given, plan)


def _call(feature, out):
    answer = feature.call()
    if "--out" in feature.arguments:
        answer.save(out)


def _command(feature, out):
    shutil.rmtree(out, ignore_errors=True)  # or a sweep would resume
    command(*feature.arguments, *[out] * ("--out" in feature.arguments))


def run(part, survey, given):
    warm_up, pages = _features(part, Inputs(given.folder.with_name("warm-up"), WARM_UP, 1)), {}
    for name, feature in _features(part, given).items():
        out = given.folder / "out" / name
        with survey.going_on():
            if feature.call and survey.wants(name, "Python"):
                _call(warm_up[name], out)
                survey.repeat(name, "Python", partial(_call, feature, out))
            if feature.arguments:
                survey.repeat(name, "CLI", partial(_command, feature, out))
        if survey.wants(name, "Browser") and (page := next(out.glob("*.html"), None)):
            pages[name] = page.as_uri()
    if pages:
        with browsing() as browser:
            for name, address in pages.items():
                survey.repeat(name, "Browser", partial(browser.visit, address))
