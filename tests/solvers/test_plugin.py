import subprocess
import sys

import pytest

import nfweave
from nfweave.models.capacity.inventory import Margins
from nfweave.models.chains import Chain
from nfweave.solvers.budget import Budget
from nfweave.solvers.outcome import blank_solution
from nfweave.solvers.plugins import Plugin, PluginError, Route, Workspace
from nfweave.solvers.registry import name_of, online_solver, solver_named
from tests.builders import chain, line, server, solve, square
from tests.manual import example

SOURCE = """
from nfweave.solvers.plugins import Plugin, Route

class Last(Plugin):
    def admit(self, chain, workspace):
        workspace.accept(chain, Route([workspace.on_offer()[-1]] * len(chain.functions)))
"""


class Sharing(Plugin):
    def admit(self, chain, workspace):
        for stop in [*workspace.instances("f"), *workspace.devices(), *workspace.on_offer()]:
            if workspace.accept(chain, Route([stop])) is None:
                return


def doing(action):
    class Once(Plugin):
        def admit(self, chain, workspace):
            return action(chain, workspace)

    return Once


def opened(case):
    solution = blank_solution(nfweave.load(case), Margins(), Budget(1))
    workspace = Workspace(solution, Budget(1))
    return workspace, *workspace.scenario.chains.values()


def offered(workspace, name):
    return next(device for device in workspace.on_offer() if device.name.startswith(name))


def test_the_manuals_example_runs(capsys):
    exec(example("guides/researcher.md", "python"), {})
    assert capsys.readouterr().out.split()[-1] == "True"


@pytest.mark.parametrize("solver", [Sharing, Sharing()])
def test_a_class_or_an_instance_gets_a_plan_with_a_bound(solver):
    plan = solver_named(solver)(nfweave.load(line(chain("x"), chain("y"))), Budget(1), Margins(), lambda *_: None)
    assert (plan.cost, plan.lower_bound, plan.status, len(plan.instances)) == (1, 1, "optimal", 1)
    assert name_of(solver) == "Sharing"


def test_a_solver_is_found_by_file_module_and_entry_point(write, monkeypatch):
    path = write("own_solver.py", SOURCE)
    (path.parent / "own-1.dist-info").mkdir()
    write("own-1.dist-info/METADATA", "Name: own\nVersion: 1\n")
    write("own-1.dist-info/entry_points.txt", "[nfweave.solvers]\nlast = own_solver:Last\n")
    monkeypatch.syspath_prepend(path.parent)
    for given in (f"{path}:Last", "own_solver:Last", "last"):
        assert [device.site for device in solve(line(chain()), solver=given).devices] == ["c"]
    assert name_of(f"{path}:Last") == "own_solver.py:Last"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("hypr", "did you mean 'hyper'"),
        ("{}", "names no class"),
        ("{}:Lats", "did you mean 'Last'"),
        ("{}:Route", "is not a solver"),
        ("absent.py:Last", "no solver file"),
        ("absent_module:Last", "No module named 'absent_module'"),
    ],
)
def test_a_solver_that_cannot_be_found_is_bad_input(given, message, write):
    with pytest.raises(nfweave.InputError, match=message):
        solver_named(given.format(write("mine.py", SOURCE)))


def test_listing_solvers_imports_none_of_them():
    code = "import sys, nfweave.solvers.registry as r; r.built_in_names(); print({'numba', 'pulp'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_an_exception_is_reported_at_the_solvers_own_line(write):
    path = write("broken.py", SOURCE.replace("[-1]", "[99]"))
    with pytest.raises(PluginError, match=r"broken\.py:6: the solver 'broken\.py:Last' failed: IndexError") as caught:
        solve(line(chain()), solver=f"{path}:Last")
    assert isinstance(caught.value.__cause__, IndexError)


@pytest.mark.parametrize(
    ("route", "message"),
    [
        (lambda at: Route([]), "has 1 functions, and got 0 stops"),
        (lambda at: Route(["nowhere"]), "neither a device nor an instance"),
        (lambda at: Route([at("fpga")]), "cannot run 'g'"),
        (lambda at: Route([at("server@a")], ["a-z"]), "no link 'a-z'"),
        (lambda at: Route([at("server@a")], ["b-c"]), "does not start"),
        (lambda at: Route([at("server@a")], ["a-b"]), "not one of its exits"),
        (lambda at: Route([at("server@c")], ["a-b"]), "do not pass"),
        (lambda at: Route([at("server@a")], share=0.5), "add up to 1"),
        (lambda at: Route([at("server@a")], backup=Route([at("server@a")])), "shares a device"),
        (lambda at: [at("server@a")], "needs one Route or more"),
        (lambda at: Route([opened(line())[0].on_offer()[0]]), "another workspace"),
    ],
)
def test_nonsense_is_an_error(route, message):
    solver = doing(lambda chain, workspace: workspace.accept(chain, route(lambda name: offered(workspace, name))))
    with pytest.raises(PluginError, match=message):
        solve(line(chain(functions=["g"])), solver=solver)


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        (Plugin, "define admit"),
        (doing(lambda c, w: Route(w.on_offer()[:1])), "pass it to workspace.accept"),
        (doing(lambda c, w: [w.accept(c, Route(w.on_offer()[:1])) for _ in "12"]), "accepted already"),
        (doing(lambda c, w: w.accept(c.model_copy(update={"rate": 1}), Route(w.on_offer()[:1]))), "not the scenario's"),
        (doing(lambda c, w: w.remove(c)), "cannot be removed"),
        (doing(lambda c, w: w.place("absent", w.on_offer()[0])), "no fixed instance"),
    ],
)
def test_misuse_is_an_error(solver, message):
    with pytest.raises(PluginError, match=message):
        solve(line(chain()), solver=solver)


def test_refusals_blame_the_solver_only_where_a_route_exists():
    case = line(chain("easy"), chain("quiet"), chain("impossible", max_latency="10us"))
    plan = solve(case, solver=doing(lambda c, w: c.name != "quiet" and w.refuse(c, "it is raining")))
    reasons = [entry.reason for entry in plan.chains]
    assert reasons[0].startswith("It is raining. ")
    assert reasons[1].startswith("The solver proposed no route")
    assert "propagation alone" in reasons[2]
    assert plan.status == "feasible"


def test_obstacles_say_what_is_in_the_way():
    chains = [chain("first", rate="7Gbps"), chain("second", rate="2Gbps"), chain("urgent", max_latency="110us")]
    workspace, first, second, urgent = opened(line(*chains))
    device = offered(workspace, "server@b")
    assert workspace.accept(first, Route([device.name])) is None
    (instance,) = workspace.instances("f")
    assert workspace.check(second, Route([instance]))[::2] == ("device_capacity", instance)
    assert not workspace.has_room(second, [instance])
    late = workspace.check(urgent, Route([device])).late
    assert late == pytest.approx(100_000 + workspace.delay(urgent, 0, device) - 110_000, abs=1000)
    assert workspace.check(second, Route([device])) is None
    assert (device.free, device.load, device.price, instance.free_throughput) == ({"cores": 6}, 7e9, 0, 1e9)


def test_a_trial_is_undone_unless_it_is_kept():
    workspace, web = opened(line(chain(), instances=[{"name": "probe", "needs": {"cores": 7}}]))
    device = offered(workspace, "server@a")
    with workspace.trial():
        assert workspace.place("probe", device)
        assert workspace.accept(web, Route([device])).at is device
        assert workspace.accept(web, Route([offered(workspace, "server@a")])) is None
        assert workspace.cost == 2
    assert (workspace.cost, workspace.devices(), workspace.is_accepted(web)) == (0, [], False)
    with workspace.trial() as trial:
        workspace.place("probe", device)
        trial.keep()
    assert workspace.devices() == [device]


def test_stock_runs_out():
    instances = [{"name": name, "needs": {"cores": 1}} for name in "xy"]
    (workspace,) = opened(line(devices=[server(sites=["a"], count=2)], instances=instances))
    (first,) = workspace.on_offer()
    (second,) = workspace.on_offer(besides=[first])
    assert workspace.on_offer(besides=[first, second]) == []
    assert workspace.place("x", first)
    assert workspace.hosts("y") == [first, second]


def test_a_fixed_instance_that_is_skipped_says_so():
    class Idle(Plugin):
        def solve(self, workspace):
            pass

    plan = solver_named(Idle)(
        nfweave.load(line(instances=[{"name": "i", "function": "f"}])), Budget(1), Margins(), print
    )
    assert [each.reason for each in plan.unplaced] == ["the solver left it out"]


def test_a_backup_meets_an_availability_that_one_route_misses():
    def protect(chain, workspace):
        one, other = (Route([offered(workspace, f"server@{site}")]) for site in "bd")
        assert workspace.check(chain, one).binding == "availability"
        workspace.accept(chain, Route(one.stops, backup=other))

    plan = solve(square(chain(min_availability=0.999), devices=[server(availability=0.99)]), solver=doing(protect))
    assert plan.chains[0].routes[0].backup.sites == ["a", "d", "c"]


@pytest.mark.parametrize(("keys", "routes"), [({"rate": "20Gbps"}, 3), ({"split": 2}, 2)])
def test_an_online_solver_gets_a_split_chain_in_parts(keys, routes):
    plan = solve(line(chain(**keys), devices=[server()]), solver=Sharing)
    assert [route.share for route in plan.chains[0].routes] == pytest.approx([1 / routes] * routes)
    assert len(plan.instances) == routes


@pytest.mark.parametrize("solver", ["hyper", Sharing])
def test_arrivals_and_departures_on_a_given_solution(solver):
    devices = [server(sites=["b"], count=1, capacity={"cores": 2})]
    solution = blank_solution(nfweave.load(line(devices=devices)), Margins(), Budget(1))
    online = online_solver(solver, solution)
    first, second = (Chain.model_validate(chain(name, rate="5Gbps")) for name in "xy")
    assert online.admit(first)
    assert not online.admit(second)
    assert online.obstacle(second).binding == "device_capacity"
    online.depart(first)
    assert online.admit(second)
    online.depart(second)
    assert (solution.ledger.cost(), solution.admitted, solution.refused) == (0, {}, {})


@pytest.mark.parametrize("solver", ["exact", Plugin])
def test_an_offline_solver_takes_no_arrivals(solver):
    with pytest.raises(nfweave.InputError, match="only whole scenarios"):
        online_solver(solver, blank_solution(nfweave.load(line()), Margins(), Budget(1)))
