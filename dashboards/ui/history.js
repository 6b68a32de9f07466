// What happened: events for everyone, and the audit log for operators.
import { path } from "./api.js";
import { events, KEPT } from "./live.js";
import { badge, heading, link, moment, muted, pagedTable, section } from "./widgets.js";

const BAD = /(failed|stuck|overloaded|down|alert|lost_contact)$/;
const GOOD = /\.(active|up|succeeded)$/;

const kindBadge = (kind) =>
  badge(
    kind.replace(/[._]/g, " "),
    BAD.test(kind) ? "bad" : GOOD.test(kind) ? "good" : /degraded|drain$/.test(kind) ? "warn" : "",
  );
const subject = ({ chain, detail }) => String(detail.name ?? detail.target ?? chain ?? "");
const subjectLink = (event) => (event.chain ? link(path`chain/${event.chain}`, subject(event)) : subject(event));
const inWords = (value) =>
  value && typeof value === "object" && !Array.isArray(value)
    ? Object.entries(value)
        .map(([key, each]) => `${key}: ${inWords(each)}`)
        .join(", ")
    : Array.isArray(value)
      ? value.map(inWords).join(" and ")
      : String(value);

function remarks({ detail: { name, target, operation, of, error, revision, about, ...rest } }) {
  return [of, revision > 1 && `revision ${revision}`, error, inWords({ ...about, ...rest })].filter(Boolean).join("; ");
}

export function eventList(most, wanted = () => true) {
  const shown = events.filter(wanted).slice(0, most);
  const item = (event) =>
    element(
      "li",
      {},
      kindBadge(event.kind),
      " ",
      subjectLink(event),
      element("small", {}, moment(event.time), remarks(event) && ` · ${remarks(event)}`),
    );
  return shown.length ? element("ul", { className: "events" }, shown.map(item)) : muted("None lately.");
}

export function eventsView({ page }) {
  const holder = section(null);
  page.append(heading("Events"), muted(`The latest ${KEPT}, as they happen.`), holder);
  const columns = [
    { title: "When", type: "when", value: ({ id }) => id, show: (_, event) => moment(event.time) },
    { title: "What", value: ({ kind }) => kind.replace(/[._]/g, " "), show: (_, { kind }) => kindBadge(kind) },
    { title: "Of", value: subject, show: (_, event) => subjectLink(event) },
    { title: "Details", value: remarks },
  ];
  const update = addTable(holder, [], columns, { sortBy: 0, pageSize: 25 });
  return () => update([...events]);
}

export function auditView({ page }) {
  const holder = section(null);
  page.append(heading("Audit log"), holder);
  const text = (title, key) => ({ title, value: (entry) => entry[key] ?? "" });
  const columns = [
    { title: "When", type: "when", value: (entry) => moment(entry.time) },
    text("Token", "actor"),
    text("Tenant", "tenant"),
    text("Action", "action"),
    text("Target", "target"),
    text("Outcome", "outcome"),
  ];
  return pagedTable(holder, "audit", columns, { empty: "Nothing has been done yet.", pageSize: 25 }).load;
}
