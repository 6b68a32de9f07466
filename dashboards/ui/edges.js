// How a chain's graph may change as it runs, and which of its branches on demand are there now.
import { badge, section } from "./widgets.js";

const listed = (names) => [names ?? []].flat();
// A chain comes back as it was written, and a file may have spelt a truth as text.
const holds = (value) => /^(true|yes|on|1)$/i.test(value);

function branchItem({ from, label, to, sticky, on_demand, meanwhile, idle_timeout }, inserted) {
  const there = inserted.includes(listed(to)[0]);
  const remarks = [
    holds(sticky) && "Whole flows may be kept on it.",
    holds(on_demand) && there && `It goes after ${idle_timeout ?? "5min"} with no packet.`,
    holds(on_demand) && !there && `Until it runs, its packets ${meanwhile === "pass" ? "pass it by" : "are dropped"}.`,
  ];
  const state = holds(on_demand) ? badge(there ? "inserted" : "on demand", there ? "good" : "") : badge("branch", "");
  return [state, `${from} sends ${label} to ${listed(to).join(", ")}`, remarks.filter(Boolean).join(" ")];
}

export function edgesOf(chain) {
  const mice = holds(chain.mice_first);
  const items = [
    ...(chain.branches ?? []).map((branch) => branchItem(branch, chain.inserted ?? [])),
    ...listed(chain.skippable).map((name) => [badge("skip", ""), `${name} may let a flow pass it by`]),
    ...(chain.signals ?? []).map(({ from, label, to }) => [badge("signal", ""), `${from} tells ${to} of each ${label}`]),
    ...(mice ? [[badge("mice first", ""), "On servers, elephants wait for other flows"]] : []),
  ];
  const item = ([kind, text, remark]) => element("li", {}, kind, " ", text, remark && element("small", {}, remark));
  return items.length > 0 && section("Graph", element("ul", { className: "events" }, items.map(item)));
}
