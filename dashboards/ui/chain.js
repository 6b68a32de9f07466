// One chain: its SLA, what it asked for and, for operators, its routes.
import { call, get, path } from "./api.js";
import { ends, functionsOf, stateBadges } from "./chains.js";
import { defencesOf } from "./defences.js";
import { edgesOf } from "./edges.js";
import { eventList } from "./history.js";
import { LiveMap, routeMarks } from "./livemap.js";
import { migrationList, moveButton } from "./migrations.js";
import { portsOf } from "./ports.js";
import { measure, outageList, PERIODS, slaCards, slaChart, uptime } from "./sla.js";
import { specOf } from "./spec.js";
import { synapseSection } from "./synapses.js";
import { ask, button, counted, heading, link, moment, muted, note, row, section, select, tell } from "./widgets.js";

const ROUTES_SHOWN = 8;

export const findChain = (id) =>
  get(path`chains/${id}`).catch((problem) => (problem.status === 404 ? null : Promise.reject(problem)));

export function describeRoutes({ routes }, network) {
  const kinds = new Map(network.devices.flatMap(({ instances, kind }) => instances.map((name) => [name, kind])));
  const walk = (title, { sites, instances }) =>
    walkSummary(
      title,
      sites,
      instances.map((name) => [dot(kinds.get(name)), name]),
    );
  const route = (each) => [
    walk(routes.length > 1 ? `Route for ${percent(each.share)} of flows` : "Route", each),
    each.backup && walk("Backup", each.backup),
  ];
  const more = routes.length - ROUTES_SHOWN;
  return [
    routes.slice(0, ROUTES_SHOWN).map(route),
    more > 0 && muted(`and ${counted(more, "more route")}`),
    !routes.length && muted("It has no route."),
  ];
}

function terms(chain) {
  const running = chain.applied_revision === chain.revision ? "" : `; ${chain.applied_revision ?? "none"} is running`;
  return factList([
    ["Functions", functionsOf(chain)],
    ["Rate", `${chain.rate}, and ${chain.reverse_rate ?? "the same"} back`],
    ["Planned p99", time(chain.latency_us)],
    ["Planned availability", chain.availability === null ? "not stated" : uptime(chain.availability)],
    ["Revision", `${chain.revision}${running}`],
    ["Booked", moment(chain.created)],
    ["Id", chain.id],
  ]);
}

function confirmDeletion({ id, name }) {
  const work = async () => {
    await call("DELETE", path`chains/${id}`);
    tell(`${name} is being deleted.`);
    location.hash = "#/chains";
  };
  ask(`Delete ${name}?`, muted("Its traffic stops, and its capacity goes to whoever asks next."), {
    verb: "Delete",
    tone: "danger",
    work,
  });
}

export function chainView({ page, me, id, refresh }) {
  const [top, figures, history, facts, recent, routes] = Array.from({ length: 6 }, () => element("div"));
  const period = select(PERIODS, { ariaLabel: "Period", value: 86400, onchange: refresh });
  const migrations = element("div");
  const written = element("pre");
  const edges = element("div");
  const map = new LiveMap();
  const defences = defencesOf(id, refresh);
  const ports = portsOf(id);
  const synapses = synapseSection(id);
  const body = element(
    "div",
    { hidden: true },
    figures,
    defences.node,
    section(null, row(element("h2", {}, "Against its SLA"), period), history),
    me.operator && section("Routes", element("div", { className: "split" }, map.node, element("aside", {}, routes))),
    ports.node,
    edges,
    synapses.node,
    migrations,
    element(
      "div",
      { className: "pair" },
      section("Terms", facts, element("details", {}, element("summary", {}, "As submitted"), written)),
      section("Events", recent),
    ),
  );
  page.append(top, body);

  async function showRoutes(chain) {
    const network = await get("network");
    await map.update(network);
    map.show(routeMarks(chain.routes, network));
    fill(routes, describeRoutes(chain, network));
  }

  async function showMeasured(chain) {
    const report = await measure(chain, period.value);
    fill(figures, slaCards(report));
    fill(history, slaChart(report), outageList(report));
  }

  return async () => {
    const chain = await findChain(id);
    body.hidden = !chain;
    if (!chain) return fill(top, heading("No such chain"), muted("It may have been deleted. ", link("chains", "See all chains")));
    const tools = !chain.state.startsWith("delet") && [
      link(path`change/${id}`, "Change", "button"),
      me.operator && moveButton(chain),
      button("Delete", () => confirmDeletion(chain)),
    ];
    const about = element(
      "p",
      {},
      stateBadges(chain),
      " ",
      ends(chain),
      me.operator && chain.tenant !== null && `, for ${chain.tenant}`,
    );
    fill(top, heading(chain.name, tools), about, chain.error && note(chain.error));
    fill(facts, terms(chain));
    fill(edges, edgesOf(chain));
    fill(migrations, migrationList(id));
    fill(written, JSON.stringify(specOf(chain), null, 2));
    fill(
      recent,
      eventList(8, (event) => event.chain === id),
    );
    await Promise.all([showMeasured(chain), defences.load(), ports.load(), synapses.show(chain), me.operator && showRoutes(chain)]);
  };
}
