// A chain's synapses: the latest export's histograms over all flows, and its flows one by one.
import { call, get, outcome, path } from "./api.js";
import { button, counted, moment, muted, pagedTable, row, section } from "./widgets.js";

const TITLES = { client_lengths: "Lengths from clients", server_lengths: "Lengths from servers", gaps: "Gaps" };

function histogram(title, bins) {
  const most = Math.max(1, ...bins.map(({ total }) => total));
  const line = ({ range, total }) => [
    element("span", {}, range),
    bar([["server", total / most]]),
    element("span", {}, count(total)),
  ];
  return bins.length > 0 && element("div", {}, element("h3", {}, title), element("div", { className: "bins" }, bins.map(line)));
}

const end = (address, port) => (address.includes(":") ? `[${address}]:${port}` : `${address}:${port}`);
const COLUMNS = [
  { title: "Client", value: (flow) => end(flow.src, flow.src_port) },
  { title: "Server", value: (flow) => end(flow.dst, flow.dst_port) },
  { title: "Protocol", value: ({ proto }) => ({ 1: "icmp", 6: "tcp", 17: "udp", 58: "icmpv6" })[proto] ?? String(proto) },
  { title: "Packets", value: ({ packets }) => count(packets) },
  { title: "Counts, in the order above", value: ({ counts }) => counts.join(" ") },
];

// `show` takes the chain. The section stays hidden for one that keeps no synapses.
export function synapseSection(id) {
  const [address, summary, flows] = [path`chains/${id}/synapses`, element("div"), element("div")];
  let shown;

  async function load() {
    const found = await get(address, { limit: 1 }).catch((problem) => (problem.status === 404 ? null : Promise.reject(problem)));
    if (shown === (shown = found?.operation ?? null)) return;
    fill(flows);
    if (!found) return fill(summary, muted("Export them to see each live flow's histograms."));
    const charts = Object.entries(TITLES).map(([name, title]) =>
      histogram(
        title,
        found.bins.filter((bin) => bin.histogram === name),
      ),
    );
    fill(
      summary,
      muted(`${found.complete ? "" : "The first "}${counted(found.flows, "flow")}, at `, moment(found.taken)),
      element("div", { className: "histograms" }, charts),
    );
    await pagedTable(flows, address, COLUMNS, { empty: "No flow was live.", pageSize: 10 }).load();
  }

  const exporting = button("Export", async () => {
    await outcome(await call("POST", address, {}), () => node.isConnected);
    await load();
  });
  const node = Object.assign(section(null, row(element("h2", {}, "Synapses"), exporting), summary, flows), { hidden: true });

  async function show(chain) {
    node.hidden = !JSON.stringify(chain.functions).includes('"synapses"');
    if (!node.hidden) await load();
  }
  return { node, show };
}
