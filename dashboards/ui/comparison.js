// How a what-if or a preview differs from the live plan.
import { badge, section } from "./widgets.js";

const GRAVEST_FIRST = ["lost", "replanned", "protected", "added", "removed", "refused", "unaffected"];

export const withOutcome = ({ chains }, outcome) => chains.filter((chain) => chain.outcome === outcome);

function table(title, rows, columns, options) {
  if (!rows.length) return null;
  const holder = section(title);
  addTable(holder, rows, columns, { pageSize: 10, ...options });
  return holder;
}

function route(chain) {
  const [before, after] = [chain.sites_before, chain.sites_after].map((sites) => sites.join(" → "));
  const was = before && before !== after && element("div", { className: "muted" }, `was ${before}`);
  const hosts = chain.devices_after.join() !== chain.devices_before.join() && chain.devices_after.length > 0;
  return [chain.reason ?? after, hosts && element("div", {}, `on ${chain.devices_after.join(", ")}`), was || null];
}

export function differences({ chains, devices }, onChoose = null) {
  const touched = chains.filter(
    (chain) => (chain.outcome !== "unaffected" && chain.outcome !== "refused") || chain.backups_changed || chain.degraded,
  );
  touched.sort((a, b) => GRAVEST_FIRST.indexOf(a.outcome) - GRAVEST_FIRST.indexOf(b.outcome));
  const outcome = (chain) => (chain.outcome === "unaffected" && chain.backups_changed ? "new backup" : chain.outcome);
  const chainColumns = [
    { title: "Chain", value: ({ name }) => name },
    { title: "Outcome", value: outcome, show: (word, { degraded }) => [badge(word), degraded && [" ", badge("degraded")]] },
    { title: "Route", value: (chain) => chain.sites_after.join(" "), show: (_, chain) => route(chain) },
    { title: "p99 before", type: "number", value: (chain) => chain.latency_before_us, show: time },
    { title: "p99 after", type: "number", value: (chain) => chain.latency_after_us, show: time },
  ];
  const words = { added: "comes into use", removed: "falls idle", failed: "fails" };
  const deviceColumns = [
    { title: "Device", value: ({ name }) => name },
    { title: "Site", value: ({ site }) => site },
    { title: "Change", value: ({ change }) => words[change] },
  ];
  return present([
    table("Chains that would change", touched, chainColumns, { onChoose }),
    table("Devices that would change", devices, deviceColumns),
  ]);
}
