// Moving a chain to another device, and how its latest moves went.
import { call, get, path } from "./api.js";
import { events } from "./live.js";
import { ask, badge, button, counted, field, moment, section, select, tell } from "./widgets.js";

const SHOWN = 5;

async function askWhere({ id, name, functions }) {
  const { devices } = await get("network");
  const open = devices.filter(({ use, down }) => use === "open" && !down);
  const what = [["", "All its functions"], ...[...new Set(functions)].map((each) => [each, each])];
  const where = open.map((each) => [each.name, `${each.name} (${each.kind})`]);
  const work = async (values) => {
    await call("POST", path`chains/${id}/move`, { ...values, function: values.function || null });
    tell(`${name} is moving to ${values.device}.`);
  };
  ask(
    `Move ${name}`,
    [
      field("Function", select(what, { name: "function" })),
      field("Share of its flows", element("input", { name: "share", value: "100%", required: true })),
      field("Device", select(where, { name: "device" }), "Its flows go with it. Packets wait for a moment, and stay in order."),
    ],
    { verb: "Move", work },
  );
}

export const moveButton = (chain) => chain.routes?.length > 0 && button("Move", () => askWhere(chain));

function outcome({ in_order, packets_dropped }) {
  if (packets_dropped) return badge(`${counted(packets_dropped, "packet")} dropped`, "bad");
  return in_order ? badge("in order", "good") : badge("order unknown", "warn");
}

export function migrationList(id) {
  const made = events.filter(({ kind, chain }) => kind === "chain.migrated" && chain === id).slice(0, SHOWN);
  const item = ({ time: when, detail }) =>
    element(
      "li",
      {},
      outcome(detail),
      ` ${counted(detail.flows, "flow")} in ${time(detail.seconds * 1e6)}`,
      element("small", {}, moment(when), ` · ${counted(detail.packets_held, "packet")} held for up to ${time(detail.held_seconds * 1e6)}`),
    );
  return made.length > 0 && section("Migrations", element("ul", { className: "events" }, made.map(item)));
}
