// Click-to-fail, on a copy of the live plan. The failures are in the address, so a what-if can be shared.
import { call, get, outcome, pause, tickets } from "./api.js";
import { differences, withOutcome } from "./comparison.js";
import { kindOf, linkLoad, LiveMap, nameOf, partFinder, partsOf } from "./livemap.js";
import { badge, button, counted, explain, heading, moment, muted, row, section } from "./widgets.js";

const CLICKS_MS = 200;

function verdict(answer) {
  const number = (word) => withOutcome(answer, word).length;
  const busiest = answer.plan.links.reduce((a, b) => (linkLoad(b) > linkLoad(a) ? b : a), answer.plan.links[0]);
  const lost = number("lost");
  return [
    element(
      "p",
      { className: `verdict ${lost ? "bad" : "good"}` },
      lost ? `${counted(lost, "chain")} would be lost.` : "No chain would be lost.",
    ),
    factList([
      lost && ["Traffic lost", rate(answer.lost_bps)],
      ["On their backups", count(number("protected"))],
      ["Replanned", count(number("replanned"))],
      ["Below their availability", count(answer.chains.filter(({ degraded }) => degraded).length)],
      busiest && ["Busiest link", `${percent(linkLoad(busiest))}, ${busiest.name}`],
    ]),
  ];
}

export function whatIfView({ page, query }) {
  const failed = new Set(query.getAll("fail"));
  const [chosen, report, tables] = [element("div"), element("div", { role: "status" }), element("div")];
  const map = new LiveMap(toggle);
  const finder = partFinder("Fail a site, link or device", toggle);
  const ticket = tickets();
  let [network, answer, traced] = [null, null, null];
  const banner = element(
    "p",
    { className: "pretend" },
    badge("What-if", "chosen"),
    " Nothing really fails. This works on a copy of the live plan.",
  );
  const stage = section(
    null,
    banner,
    element("div", { className: "split" }, map.node, element("aside", {}, finder.node, chosen, report)),
  );
  stage.className = "hypothetical";
  page.append(heading("What if it fails?"), stage, tables);

  function toggle(part) {
    if (!part) return;
    if (!failed.delete(part)) failed.add(part);
    study();
  }

  function draw() {
    const named = (kind) => [...failed].filter((part) => kindOf(part) === kind).map(nameOf);
    const hosts = named("device").map((name) => network && partsOf(network).get(`device:${name}`)?.site);
    const hops = (sites) =>
      sites
        .slice(1)
        .map((site, n) => network.links.find(({ between }) => between.includes(site) && between.includes(sites[n]))?.name);
    map.show({
      badLinks: [...named("link"), ...(answer?.failed_links ?? [])],
      badSites: [...named("site"), ...hosts],
      loads: answer && new Map(answer.plan.links.map((link) => [link.name, linkLoad(link)])),
      ...(traced && { links: hops(traced.sites_after), backupLinks: hops(traced.sites_before), ends: traced.sites_after }),
    });
  }

  function trace(chain) {
    traced = chain;
    draw();
    stage.scrollIntoView({ block: "nearest" });
  }

  async function study() {
    const newest = ticket();
    const wanted = () => newest() && page.isConnected;
    answer = traced = null;
    history.replaceState(null, "", `#/whatif?${new URLSearchParams([...failed].map((part) => ["fail", part]))}`);
    const chip = (part) =>
      button(`${kindOf(part)} ${nameOf(part)} ×`, () => toggle(part), {
        className: "chip",
        ariaLabel: `Restore ${nameOf(part)}`,
      });
    fill(chosen, row([...failed].map(chip)));
    fill(
      report,
      muted(failed.size ? "Working it out…" : "Click sites and links on the map to fail them, and again to restore them."),
    );
    tables.replaceChildren();
    draw();
    await pause(CLICKS_MS);
    if (!failed.size || !wanted()) return;
    try {
      const found = await outcome(await call("POST", "whatifs", { fail: [...failed] }), wanted);
      if (!wanted()) return;
      answer = found;
      const basis = muted("From the plan of ", moment(Date.now()), ". The map shows the loads afterwards.");
      fill(report, verdict(answer), basis, button("Work it out again", study));
      tables.replaceChildren(...differences(answer, trace));
      draw();
    } catch (problem) {
      if (wanted()) fill(report, explain(problem), button("Try again", study));
    }
  }

  study();
  return async () => {
    const fresh = await get("network");
    await map.update(fresh);
    finder.offer((network = fresh));
    draw();
  };
}
