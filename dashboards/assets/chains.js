// One chain: its latency as a bar, and the panel beside the map.
const PARTS = ["Propagation", "Processing", "Transmission", "Queueing"];
const ROUTES_SHOWN = 8;

const simulatedP99 = (chain) => (chain.seen.length ? Math.max(...chain.seen.map(([p99]) => p99)) : null);
const simulatedLoss = (chain) => (chain.seen.length ? Math.max(...chain.seen.map((way) => way[3])) : null);

function latencyBar(chain) {
  const full = chain.bound ?? chain.planned;
  const p99 = simulatedP99(chain);
  const node = bar((chain.parts ?? []).map((part, index) => [`part${index}`, part / full]), p99 === null ? null : p99 / full);
  node.title = (chain.parts ?? []).map((part, index) => `${PARTS[index]} ${time(part)}`).join(", ");
  return node;
}

function describeWalk(data, title, [sites, , instances]) {
  const stops = instances.map((number) => {
    const [name, , device] = data.instances[number];
    const { kind, name: host } = data.devices[device];
    return [dot(kind), `${name} on ${host}`];
  });
  return walkSummary(title, sites.map((site) => data.sites[site]), stops);
}

function describeChain(data, chain) {
  const [planned, asked] = chain.availability;
  const facts = [
    ["Functions", chain.functions || "none"],
    ["Rate", `${rate(chain.rates[0])}, ${chain.rates[1] ? `and ${rate(chain.rates[1])} back` : "one way"}`],
    ["Bound", chain.bound ? time(chain.bound) : "none"],
  ];
  if (!chain.reason) facts.push(["Planned p99", time(chain.planned)]);
  chain.parts?.forEach((part, index) => {
    facts.push([[element("i", { className: `box part${index}` }), PARTS[index]], time(part)]);
  });
  chain.seen.forEach(([p99, interval, mean, loss, packets, probes], back) => {
    const range = interval ? ` (${time(interval[0])} to ${time(interval[1])})` : "";
    const sample = `${count(packets)} packets${probes ? `, ${count(probes)} of them probes` : ""}`;
    const rest = element("div", { className: "muted" }, `mean ${time(mean)}, loss ${percent(loss)}; ${sample}`);
    facts.push([back ? "Simulated back" : "Simulated p99", [time(p99) + range, rest]]);
  });
  if (planned !== null) facts.push(["Availability", percent(planned, 8) + (asked ? `; asks ${percent(asked, 8)}` : "")]);
  const routes = chain.routes.slice(0, ROUTES_SHOWN).flatMap(([share, walk, backup, protection]) => [
    describeWalk(data, chain.routes.length > 1 ? `Route for ${percent(share)} of flows` : "Route", walk),
    backup && describeWalk(data, protection, backup),
  ]);
  const more = chain.routes.length - ROUTES_SHOWN;
  return element(
    "div",
    {},
    element("h3", {}, chain.name),
    element("p", { className: "muted" }, `${data.sites[chain.from]} to ${chain.to.map((site) => data.sites[site]).join(" or ")}`),
    chain.reason ? element("p", { className: "bad" }, chain.reason) : latencyBar(chain),
    factList(facts),
    routes,
    more > 0 && element("p", { className: "muted" }, `and ${count(more)} more routes, in plan.json`),
  );
}

function footprint(data, chain) {
  const walks = chain.routes.map(([, walk]) => walk);
  const backups = chain.routes.map(([, , backup]) => backup).filter(Boolean);
  const siteOf = (instance) => data.devices[data.instances[instance][2]].site;
  return {
    links: new Set(walks.flatMap(([, links]) => links)),
    backupLinks: new Set(backups.flatMap(([, links]) => links)),
    ends: new Set([chain.from, ...(walks.length ? walks.map(([sites]) => sites.at(-1)) : chain.to)]),
    stops: new Set([...walks, ...backups].flatMap(([, , instances]) => instances.map(siteOf))),
  };
}
