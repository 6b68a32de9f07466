// Failover: the chains that have backups and those that lack them, how far the backups lag, and what has failed.
import { get, path } from "./api.js";
import { eventList } from "./history.js";
import { cards, counted, heading, link, muted, section } from "./widgets.js";

const OURS = /^(device\.(down|up)|chain\.(failed_over|rerouted|degraded)|notice\.(lost_contact|back|rebooted|replication_failed))$/;

const seconds = (value) => time(value * 1e6);

const failovers = (title, each) => [
  title,
  count(each.count),
  each.count ? `${seconds(each.seconds / each.count)} on average, the last ${seconds(each.last_seconds)}` : "none yet",
];

function exposedList({ exposed, first_exposed: first }) {
  if (!exposed) return muted("Every chain that needs a backup has one.");
  const item = ({ id, name, tenant }) => element("li", {}, link(path`chain/${id}`, name), tenant !== null && `, for ${tenant}`);
  return [element("ul", {}, first.map(item)), exposed > first.length && muted(`and ${count(exposed - first.length)} more`)];
}

export function failoverView({ page }) {
  const [figures, exposed, recent] = Array.from({ length: 3 }, () => element("div"));
  page.append(heading("Failover"), figures, section("Without a backup", exposed), section("Events", recent));
  return async () => {
    const now = await get("protection");
    const { chains, lag_seconds: lag } = now.replicated;
    fill(
      figures,
      cards(
        ["Protected chains", count(now.protected), `and ${count(now.exposed)} without a backup`],
        ["Backups lag by", chains ? seconds(lag) : "–", chains ? `at most, over ${counted(chains, "chain")}` : "none is running"],
        failovers("Moved to backups", now.onto_backups),
        failovers("Moved to new routes", now.onto_new_routes),
      ),
    );
    fill(exposed, exposedList(now));
    fill(
      recent,
      eventList(15, ({ kind }) => OURS.test(kind)),
    );
  };
}
