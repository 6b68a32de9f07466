// Scaling: the instances that share an overload, the functions that swaps have put on FPGAs, and the policies' switches.
import { call, get } from "./api.js";
import { eventList } from "./history.js";
import { badge, button, cards, counted, heading, muted, section } from "./widgets.js";

const STEPS = { making_way: "making way", loading: "loading the core" };
const OURS = /^(scaling\.|rebalance\.|notice\.(overload|scaled)$|chain\.(scaled_|rebalanced|overloaded))/;
const POLICIES = { scaling: "scaling", rebalancing: "FPGA rebalancing" };

const MEMBER = [
  { title: "Instance", value: ({ instance }) => instance },
  { title: "Kind", value: ({ kind }) => kind, show: (kind) => [dot(kind), kind] },
  { title: "Reserved", type: "number", value: ({ reserved_bps }) => reserved_bps, show: (bits) => rate(bits) },
  { title: "Chains", type: "number", value: ({ chains }) => chains },
];

const describeSwap = (swap) =>
  element(
    "p",
    {},
    badge(STEPS[swap.step], "warn"),
    ` ${swap.instance} takes ${swap.device}`,
    Object.entries(swap.displaced).map(([from, to]) => `; ${from} moves to ${to}`),
  );

// A table that gives way to a remark while it is empty.
function listed(title, columns, empty) {
  const [holder, remark] = [element("div"), muted(empty)];
  const update = addTable(holder, [], columns, { pageSize: 20 });
  const show = (rows) => {
    [holder.hidden, remark.hidden] = [!rows.length, rows.length > 0];
    update(rows);
  };
  return [section(title, holder, remark), show];
}

export function scalingView({ page, refresh }) {
  const [top, figures, swapping, recent] = Array.from({ length: 4 }, () => element("div"));
  const origin = { title: "Began from", value: (each) => each.origin };
  const [scaled, showScaled] = listed("Scaled out", [origin, ...MEMBER], "No instance is scaled out.");
  const [promoted, showPromoted] = listed("Put on FPGAs", MEMBER, "No function has been swapped in.");
  promoted.append(swapping);
  page.append(top, figures, scaled, promoted, section("Events", recent));

  const toggle = (key, on) =>
    button(`Turn ${POLICIES[key]} ${on ? "off" : "on"}`, () => call("PATCH", "scaling/policies", { [key]: !on }).then(refresh));

  return async () => {
    const { policies, families, swaps, ...rest } = await get("scaling");
    const members = families.flatMap(({ origin, members }) => members.map((each) => ({ origin, ...each })));
    const { overload, scaling, rebalancing } = policies;
    const toggles = Object.keys(POLICIES).map((key) => toggle(key, policies[key].enabled));
    fill(top, heading("Scaling", toggles));
    fill(
      figures,
      cards(
        ["Added instances", count(members.length - families.length), `for ${counted(families.length, "overloaded instance")}`],
        ["Overloaded after", overload.sustained, `of dropping over ${percent(overload.drops)}`],
        ["Scaled in after", scaling.enabled ? scaling.in_after : "off", `below ${percent(scaling.in_below)} busy`],
        ["Reconfiguration", rebalancing.enabled ? rebalancing.reconfiguration : "off", `${counted(swaps.length, "swap")} under way`],
      ),
    );
    showScaled(members);
    showPromoted(rest.promoted);
    fill(swapping, swaps.map(describeSwap));
    fill(
      recent,
      eventList(12, ({ kind, detail }) => OURS.test(kind) || detail.of === "rebalance"),
    );
  };
}
