// The operator's first view: the live map, and whatever is picked on it.
import { get, path } from "./api.js";
import { describeRoutes, findChain } from "./chain.js";
import { chainTable, ends } from "./chains.js";
import { eventList } from "./history.js";
import { kindOf, linkLoad, LiveMap, nameOf, partFinder, partsOf, routeMarks } from "./livemap.js";
import { conditionBadges, partActions, resources } from "./parts.js";
import { badge, button, cards, counted, link, muted, note, row, section } from "./widgets.js";

function summary({ states, links, devices, sites, max_utilization }) {
  const chains = Object.values(states).reduce((sum, each) => sum + each, 0);
  const unwell = Object.entries(states).filter(([state, number]) => number && state !== "active");
  const busiest = links.reduce((a, b) => (linkLoad(b) > linkLoad(a) ? b : a), links[0]);
  const parts = [...sites, ...links, ...devices];
  const down = parts.filter((part) => part.down).map(({ name }) => name);
  const drained = parts.filter(({ use }) => use && use !== "open").length;
  const others = unwell.map(([state, number], n) => [n > 0 && ", ", link(`chains?state=${state}`, `${count(number)} ${state}`)]);
  return cards(
    ["Active chains", count(states.active ?? 0), others.length ? others : `of ${count(chains)}`],
    [
      "Devices in use",
      count(devices.filter(({ instances }) => instances.length).length),
      `of ${count(devices.length)}, at ${counted(sites.length, "site")}`,
    ],
    [
      "Busiest link",
      busiest ? percent(linkLoad(busiest)) : "–",
      [busiest && `${busiest.name}; `, `the ceiling is ${percent(max_utilization)}`],
    ],
    [
      "Down",
      element("span", { className: down.length ? "bad" : "" }, count(down.length)),
      down.length ? down.slice(0, 3).join(", ") : `${count(drained)} drained`,
    ],
  );
}

function warnings({ held_back, revisions, cut_off }) {
  const revised = Object.keys(revisions);
  const others = cut_off.length > 5 ? ` and ${count(cut_off.length - 5)} more` : "";
  return [
    cut_off.length > 0 &&
      note(
        `Cut off from the shared state: ${cut_off.slice(0, 5).join(", ")}${others}. `,
        "Known flows go on, and new NAT flows get only ports that are already leased.",
      ),
    held_back.length > 0 &&
      element(
        "details",
        { className: "note" },
        element("summary", {}, `The scenario file has ${counted(held_back.length, "change")} that the service held back`),
        held_back.slice(0, 100).map((text) => element("p", {}, text)),
      ),
    revised.length > 0 && note(`Planning uses observed figures for ${revised.join(", ")}.`),
  ];
}

function partFacts(kind, part, network, pick) {
  const pickable = (each, otherKind) =>
    element(
      "div",
      {},
      each.kind && dot(each.kind),
      button(each.name, () => pick(`${otherKind}:${each.name}`), { className: "plain" }),
      " ",
      conditionBadges(each),
    );
  const or = (nodes) => (nodes.length ? nodes : "none");
  if (kind === "site") {
    return [
      ["Switch", part.down ? badge("down") : badge("up", "good")],
      ["Prefix", part.prefix],
      ["Links", or(network.links.filter(({ between }) => between.includes(part.name)).map((each) => pickable(each, "link")))],
      ["Devices", or(network.devices.filter(({ site }) => site === part.name).map((each) => pickable(each, "device")))],
    ];
  }
  if (kind === "link") {
    const way = (bits, n) => {
      const load = bits / part.capacity_bps;
      return [`To ${part.between[1 - n]}`, [`${rate(bits)}, ${percent(load)}`, loadBar(load, network.max_utilization)]];
    };
    return [
      ["State", conditionBadges(part)],
      ["Capacity", rate(part.capacity_bps)],
      ["Latency", time(part.latency_us)],
      ...part.reserved_bps.map(way),
    ];
  }
  return [
    ["State", conditionBadges(part)],
    ["Kind", [dot(part.kind), `${part.kind}, at ${part.site}`]],
    ["Resources", or(resources(part))],
    ["Traffic", `${rate(part.reserved_bps)} of ${counted(part.chains, "chain")}`],
    ["Runs", or(part.instances.map((name) => element("div", {}, name)))],
  ];
}

export function networkView({ page, query, refresh }) {
  const [title, notes, top, detail, chains] = [element("h1"), element("div"), element("div"), element("div"), section(null)];
  const map = new LiveMap(pick);
  const finder = partFinder("Find a site, link or device", pick);
  const stage = section(null, element("div", { className: "split" }, map.node, element("aside", {}, finder.node, detail)));
  const caption = chains.appendChild(row());
  const table = chainTable(chains, { operator: true, pageSize: 10, onChoose: pickChain });
  let [network, picked, chain] = [null, null, null];
  page.append(title, notes, top, stage, chains);
  pick(query.get("part"));

  // The list follows a link or a device, and stays so while its chains are looked at.
  function listThrough(part) {
    const through = part && kindOf(part) !== "site" ? part : null;
    const heading = element("h2", {}, through ? `Chains on ${nameOf(through)}` : "Chains");
    fill(caption, heading, through && button("Show all", () => listThrough(null)));
    table.narrow({ through });
  }

  function pick(part) {
    [picked, chain] = [part, null];
    table.choose(null);
    listThrough(part);
    draw();
  }

  function pickChain(chosen) {
    [picked, chain] = [null, chosen];
    draw();
    stage.scrollIntoView({ block: "nearest" });
    refresh();
  }

  function draw() {
    if (!network) return;
    const part = picked && partsOf(network).get(picked);
    const head = (...words) =>
      row(
        element("h3", {}, words),
        button("×", () => pick(null), { ariaLabel: "Close", className: "close" }),
      );
    if (chain) {
      const facts = factList([
        ["State", badge(chain.state)],
        ["Rate", chain.rate],
        ["Planned p99", time(chain.latency_us)],
        ["Bound", chain.max_latency ?? "none"],
      ]);
      fill(detail, head(link(path`chain/${chain.id}`, chain.name)), muted(ends(chain)), facts, describeRoutes(chain, network));
      map.show(routeMarks(chain.routes ?? [], network));
    } else if (part) {
      const kind = kindOf(picked);
      fill(
        detail,
        head(nameOf(picked)),
        partActions(kind, part, network, refresh),
        factList(partFacts(kind, part, network, pick)),
      );
      map.show(kind === "link" ? { links: [part.name], ends: part.between } : { ends: [part.site ?? part.name] });
    } else {
      fill(
        detail,
        muted("Pick a site or a link on the map, or a chain below."),
        element("h3", {}, "Latest events"),
        eventList(10),
      );
      map.show();
    }
  }

  return async () => {
    const id = chain?.id;
    const [fresh, again] = await Promise.all([get("network"), id && findChain(id), table.load()]);
    await map.update(fresh);
    network = fresh;
    if (id && chain?.id === id) chain = again;
    title.textContent = network.name;
    // A list that the operator has opened stays open.
    const fresher = element("div", {}, warnings(network));
    if (fresher.textContent !== notes.textContent) notes.replaceChildren(fresher);
    fill(top, summary(network));
    finder.offer(network);
    draw();
  };
}
