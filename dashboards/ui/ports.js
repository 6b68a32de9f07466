// The ports that a chain's NAT has leased. The section shows only while there are any.
import { get, path } from "./api.js";
import { cards, section } from "./widgets.js";

const rate = (perSecond) => `${count(Math.ceil(perSecond))}/s`;

export function portsOf(chain) {
  const node = element("div");
  const shown = ({ held, spare, bound_per_second, refused_per_second }) =>
    section(
      "NAT ports",
      cards(
        ["Held", count(held), "by flows"],
        ["Spare", count(spare), "leased ahead for new flows"],
        ["New flows", rate(bound_per_second), "got a port"],
        ["Refused", rate(refused_per_second), "packets that found no port"],
      ),
    );
  const load = async () => {
    const ports = await get(path`chains/${chain}/ports`);
    fill(node, ports && shown(ports));
  };
  return { node, load };
}
