// A chain's blocks and limits. The section shows only while there are any.
import { call, path } from "./api.js";
import { badge, button, moment, pagedTable, section, tell } from "./widgets.js";

const what = ({ kind, address }) => (kind === "block" ? `Block of ${address}` : "Limit on SYNs");

export function defencesOf(chain, refresh) {
  const node = Object.assign(section("Defences"), { hidden: true });
  const lift = (defence) => async () => {
    await call("DELETE", path`defences/${defence.id}`);
    tell(`${what(defence)} is lifted.`);
    refresh();
  };
  const columns = [
    { title: "What", value: what },
    { title: "State", value: ({ state }) => badge(state) },
    { title: "Why", value: ({ cause }) => cause },
    { title: "Until", type: "when", value: ({ expires }) => moment(expires) },
    { title: "Action", value: (each) => button("Lift", lift(each), { ariaLabel: `Lift: ${what(each)}` }) },
  ];
  const enrich = (found) => (node.hidden = !found.length);
  const table = pagedTable(node, "defences", columns, { empty: "", pageSize: 10, enrich });
  table.narrow({ chain });
  return { node, load: table.load };
}
