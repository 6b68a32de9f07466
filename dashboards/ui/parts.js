// Devices and links: their tables, and what an operator can do to one.
import { call, get, outcome, path } from "./api.js";
import { linkLoad } from "./livemap.js";
import { ask, badge, button, heading, link, muted, row, section, tell } from "./widgets.js";

const isIdle = (part) => (part.instances ? !part.instances.length : !linkLoad(part));
const condition = (part) => (part.down ? "down" : part.use !== "open" ? part.use : isIdle(part) ? "idle" : "in use");
export const conditionBadges = (part) => [badge(condition(part)), part.fault && [" ", badge(`fault: ${part.fault}`, "warn")]];
export const resources = ({ capacity, used }) =>
  Object.entries(capacity).map(([name, all]) => element("div", {}, `${count(used[name])} of ${count(all)} ${name}`));

function drain(kind, name, refresh) {
  const work = async () => {
    const operation = await call("POST", path`${kind}s/${name}/drain`);
    outcome(operation).then(() => tell(`${name} is drained.`), tell);
    refresh();
  };
  const effect = `Every chain on this ${kind} moves elsewhere, and nothing new goes on it until you resume it.`;
  ask(`Drain ${name}?`, muted(effect), { verb: "Drain", tone: "danger", work });
}

function injectFault(target, name, refresh) {
  const work = () => call("PUT", path`faults/${target}`, { fault: "down" }).then(refresh);
  const effect =
    "This is not a what-if. The simulated driver takes it down until you clear the fault, and its chains are rerouted or lost.";
  ask(`Take ${name} down?`, muted(effect), { verb: "Take down", tone: "danger", work });
}

export function partActions(kind, part, network, refresh) {
  const { name, use, fault, down } = part;
  const target = `${kind}:${name}`;
  const action = (text, work) => button(text, work, { ariaLabel: `${text}: ${name}` });
  const simple = (method, address) => () => call(method, address).then(refresh);
  const faulty = kind === "site" ? down : fault;
  return row(
    !down && link(path`whatif?fail=${target}`, "What if it fails?", "button"),
    use === "open" && action("Drain", () => drain(kind, name, refresh)),
    use && use !== "open" && action("Resume", simple("POST", path`${kind}s/${name}/resume`)),
    network.driver === "simulated" &&
      (faulty
        ? action("Clear fault", simple("DELETE", path`faults/${target}`))
        : action("Inject fault", () => injectFault(target, name, refresh))),
  );
}

function partsView(kind, title, columnsFor, { page, refresh }) {
  const holder = section(null);
  page.append(heading(title), holder);
  let update = null;
  return async () => {
    const network = await get("network");
    const columns = [
      {
        title: "Name",
        value: ({ name }) => name,
        show: (name, part) => [part.kind && dot(part.kind), link(path`network?part=${`${kind}:${name}`}`, name)],
      },
      { title: "State", value: condition, show: (_, part) => conditionBadges(part) },
      ...columnsFor(network),
      { title: "Actions", type: "actions", value: () => 0, show: (_, part) => partActions(kind, part, network, refresh) },
    ];
    update ??= addTable(holder, [], columns, { sortBy: columns.findIndex(({ type }) => type === "wide"), pageSize: 20 });
    update(network[`${kind}s`]);
  };
}

const fullness = ({ capacity, used }) =>
  Math.max(0, ...Object.entries(capacity).map(([name, all]) => (all ? used[name] / all : 0)));

const deviceColumns = () => [
  { title: "Site", value: ({ site }) => site },
  {
    title: "Resources used",
    type: "wide",
    value: fullness,
    show: (share, device) => [resources(device), bar([[device.kind, share]])],
  },
  { title: "Chains", type: "number", value: ({ chains }) => chains, show: count },
  { title: "Traffic", type: "number", value: (device) => device.reserved_bps, show: rate },
];

const linkColumns = (network) => [
  {
    title: "Load, the busier way",
    type: "wide",
    value: linkLoad,
    show: (load) => [percent(load), loadBar(load, network.max_utilization)],
  },
  { title: "Capacity", type: "number", value: (each) => each.capacity_bps, show: rate },
  { title: "Latency", type: "number", value: (each) => each.latency_us, show: time },
];

export const devicesView = (context) => partsView("device", "Devices", deviceColumns, context);
export const linksView = (context) => partsView("link", "Links", linkColumns, context);
