// Fills the report's sections from the data in the page.
const data = JSON.parse(document.getElementById("data").textContent);
const section = (id) => document.getElementById(id);
const map = new NetworkMap(section("map"));
const accepted = data.chains.filter((chain) => !chain.reason);
const tightness = (chain) => (chain.bound ? chain.planned / chain.bound : 0);

function choose(chain) {
  section("detail").replaceChildren(describeChain(data, chain));
  map.show(footprint(data, chain));
}

function reveal(chain) {
  if (!chain.routes) return;
  choose(chain);
  section("network").scrollIntoView({ behavior: "smooth", block: "nearest" });
}

addTable(
  section("refusals"),
  [...data.chains.filter((chain) => chain.reason), ...data.unplaced.map(([name, reason]) => ({ name, reason }))],
  [
    { title: "Name", value: (row) => row.name },
    { title: "Why, and what would pass", value: (row) => row.reason },
  ],
  { onChoose: reveal, pageSize: 8 },
);

addTable(
  section("chains"),
  accepted,
  [
    { title: "Chain", value: (chain) => chain.name },
    { title: "Rate", type: "number", value: (chain) => chain.rates[0], show: rate },
    { title: "Routes", type: "number", value: (chain) => chain.routes.length },
    { title: "Share of the bound", type: "wide", value: tightness, show: (_, chain) => latencyBar(chain) },
    { title: "Bound", type: "number", value: (chain) => chain.bound, show: time },
    { title: "Planned p99", type: "number", value: (chain) => chain.planned, show: time },
    { title: "Simulated p99", type: "number", value: simulatedP99, show: time },
    { title: "Loss", type: "number", value: simulatedLoss, show: (loss) => percent(loss) },
  ],
  { sortBy: 3, onChoose: reveal },
);

for (const device of data.devices) device.runs = new Map();
for (const [name, kind, device] of data.instances) {
  const { runs } = data.devices[device];
  runs.set(kind ?? name, (runs.get(kind ?? name) ?? 0) + 1);
}
const resources = (device) => Object.entries(device.used).map(([name, used]) => [name, used, device.capacity[name]]);

addTable(section("devices"), data.devices, [
  { title: "Device", value: (device) => device.name, show: (name, { kind }) => [dot(kind), name] },
  { title: "Runs", value: ({ runs }) => [...runs].map(([name, n]) => (n > 1 ? `${name}\u00a0×${n}` : name)).join(", ") },
  {
    title: "Resources used",
    type: "number",
    value: (device) => Math.max(0, ...resources(device).map(([, used, all]) => used / all)),
    show: (_, device) => resources(device).map(([name, used, all]) => element("div", {}, `${count(used)} of ${count(all)} ${name}`)),
  },
  { title: "Traffic", type: "number", value: (device) => device.rate, show: rate },
  { title: "Cost", type: "number", value: (device) => device.cost, show: (_, device) => device.price },
]);

const queues = [
  ...data.arcs.map(([name, head, capacity, bits, seen]) => ({ name: `${name}, towards ${data.sites[head]}`, bits, load: bits / capacity, seen })),
  ...data.instances
    .filter((instance) => instance[4] !== null)
    .map(([name, , device, bits, load, seen]) => ({ name: `${name} on ${data.devices[device].name}`, bits, load, seen })),
];

addTable(
  section("queues"),
  queues,
  [
    { title: "Link or instance", value: (queue) => queue.name },
    { title: "Reserved", type: "number", value: (queue) => queue.bits, show: rate },
    { title: "Load", type: "wide", value: (queue) => queue.load, show: (load) => loadBar(load, data.ceiling) },
    { title: "Planned", type: "number", value: (queue) => queue.load, show: (load) => percent(load) },
    { title: "Simulated", type: "number", value: (queue) => queue.seen?.[0] ?? null, show: (load) => percent(load) },
    { title: "Mean wait", type: "number", value: (queue) => queue.seen?.[1] ?? null, show: time },
    { title: "Dropped", type: "number", value: (queue) => queue.seen?.[2] ?? null, show: (n) => (n === null ? "–" : count(n)) },
  ],
  { sortBy: 2, pageSize: 10 },
);

if (data.chains.length) choose(accepted.reduce((a, b) => (tightness(b) > tightness(a) ? b : a), accepted[0] ?? data.chains[0]));
