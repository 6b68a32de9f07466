// The list of chains, a page at a time.
import { get, path } from "./api.js";
import { judged, measure, PERIODS, sparkline } from "./sla.js";
import { badge, cards, heading, link, pagedTable, section, select } from "./widgets.js";

const STATES = ["pending", "active", "degraded", "failed", "deleting"];
const MEASURED_FRESH_MS = 8000;

export const ends = (chain) => `${chain.from} → ${[chain.to].flat().join(" or ")}`;
export const functionsOf = (chain) => [chain.functions].flat().join(", ") || "no functions";
const twoLines = (first, second) => [element("div", {}, first), element("small", {}, second)];

export function stateBadges({ state, revision, applied_revision, error }) {
  const behind = applied_revision !== null && applied_revision < revision && state !== "deleting";
  return [badge(state), behind && [" ", error ? badge("change failed", "bad") : badge("changing")]];
}

export function chainTable(parent, { operator, query = new URLSearchParams(), columns = [], filters = [], ...options }) {
  const name = element("input", { type: "search", name: "search", placeholder: "Name", ariaLabel: "Name" });
  const states = [["", "Any state"], ...STATES.map((state) => [state, state])];
  const state = select(states, { name: "state", ariaLabel: "State", value: query.get("state") ?? "" });
  const title = (chain) => (options.onChoose ? chain.name : link(path`chain/${chain.id}`, chain.name));
  const all = [
    { title: "Chain", value: (chain) => twoLines(title(chain), ends(chain)) },
    operator && { title: "Tenant", value: (chain) => chain.tenant ?? "–" },
    { title: "State", value: stateBadges },
    { title: "Rate", value: (chain) => twoLines(chain.rate, functionsOf(chain)) },
    { title: "Planned p99", type: "number", value: (chain) => time(chain.latency_us) },
    ...columns,
  ];
  return pagedTable(parent, "chains", all.filter(Boolean), {
    filters: [name, state, ...filters],
    empty: "There are no chains yet.",
    ...options,
  });
}

function standing({ chains, max_chains, rate_bps, max_rate_bps, prefixes }) {
  const quota = (limit, show) => (limit === null ? "no quota" : `of a quota of ${show(limit)}`);
  return cards(
    ["Chains", count(chains), quota(max_chains, count)],
    ["Booked, both ways", rate(rate_bps), quota(max_rate_bps, rate)],
    ["Prefixes", count(prefixes.length), prefixes.slice(0, 4).join(", ") || "Ask an operator for one"],
  );
}

export function chainsView({ page, me, query, refresh }) {
  const [top, holder] = [element("div"), section(null)];
  const period = select(PERIODS, { ariaLabel: "Period", value: 86400, onchange: refresh });
  page.append(heading("Chains", period, link("new", "New chain", "button primary")), top, holder);

  // By chain, for the page on show.
  let measured = new Map();
  async function enrich(chains) {
    const seconds = period.value;
    const one = async (chain) => {
      const [known, basis] = [measured.get(chain.id), `${seconds} ${chain.updated}`];
      if (known?.basis === basis && performance.now() < known.until) return [chain.id, known];
      return [chain.id, { basis, until: performance.now() + MEASURED_FRESH_MS, report: await measure(chain, seconds) }];
    };
    measured = new Map([...[...measured].slice(-100), ...(await Promise.all(chains.map(one)))]);
  }
  const reported = (show) => (chain) => (measured.has(chain.id) ? show(measured.get(chain.id).report) : "…");
  const columns = [
    { title: "Measured p99", type: "number", value: reported((report) => twoLines(...judged(report, "p99_us"))) },
    { title: "Availability", type: "number", value: reported((report) => twoLines(...judged(report, "availability"))) },
    { title: "Over time", type: "spark", value: reported(sparkline) },
  ];
  const tenant = element("input", {
    type: "search",
    name: "tenant",
    placeholder: "Tenant",
    ariaLabel: "Tenant",
    value: query.get("tenant") ?? "",
  });
  const table = chainTable(holder, {
    operator: me.operator,
    query,
    columns,
    filters: me.operator ? [tenant] : [],
    enrich,
    pageSize: 15,
  });
  return () => Promise.all([table.load(), !me.operator && get("me").then((now) => fill(top, standing(now)))]);
}
