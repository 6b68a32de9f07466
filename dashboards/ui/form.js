// Asking for a chain, or for a change to one, with a quote that follows the form.
import { call, get, path, Problem, tickets, withQuery } from "./api.js";
import { chainEditor } from "./editor.js";
import { uptime } from "./sla.js";
import { patchBetween, patched, specOf } from "./spec.js";
import { afterTyping, button, explain, field, form, heading, link, money, muted, section } from "./widgets.js";

const NEEDED = { name: "a name", from: "where it starts", to: "where it ends", rate: "a rate" };

// crypto.randomUUID is missing on plain HTTP.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const packets = (number) => scaled(number, ["pps", "kpps", "Mpps", "Gpps"]);

function lacking(spec) {
  const missing = Object.keys(NEEDED).filter((key) => !spec[key]);
  return missing.length ? `It needs ${new Intl.ListFormat("en").format(missing.map((key) => NEEDED[key]))}.` : null;
}

const outlook = ({ fits, latency_us, monthly_cost }, currency) =>
  fits ? `${money(monthly_cost, currency)} a month, p99 ${time(latency_us)}` : "no room for them now";

function offer({ latency_us, availability, cost, monthly_cost, currency, limits, on_demand, protected: backed }, months) {
  return [
    element("p", { className: "verdict good" }, "This SLA can be met."),
    element("p", { className: "price" }, money(monthly_cost, currency), element("small", {}, " a month")),
    factList([
      [`Over ${months} months`, money(cost, currency)],
      ["Planned p99", time(latency_us)],
      ["Availability", availability === null ? "not stated" : uptime(availability)],
      ["Backup route", backed ? "yes" : "no"],
      ["Limit", `${rate(limits.rate_bps)}, ${packets(limits.packets_per_second)}`],
      [
        "Limit back",
        limits.reverse_rate_bps ? `${rate(limits.reverse_rate_bps)}, ${packets(limits.reverse_packets_per_second)}` : "one way",
      ],
      ...(on_demand ? [["With its branches on demand", outlook(on_demand, currency)]] : []),
    ]),
    muted("A quote reserves nothing."),
  ];
}

export async function formView({ page, me, id }) {
  const [catalogue, chain] = await Promise.all([get("catalogue"), id && get(path`chains/${id}`)]);
  const answer = element("div", { id: "quote", role: "status" });
  const editor = chainEditor(catalogue, me, changed);
  const tenant = element("input", { placeholder: "none: the operators' own", oninput: changed });
  const ticket = tickets();
  const quoteSoon = afterTyping(quote);
  let submitted = { text: null, key: null };

  function nearestButton(refusal) {
    if (!refusal?.nearest) return null;
    const terms = Object.entries(refusal.nearest).map(([key, value]) => (value === null ? `no ${key}` : `${key} ${value}`));
    const adopt = () => {
      editor.write(patched(editor.read(), refusal.nearest));
      editor.touch();
      sheet.querySelector("button.primary").focus({ preventScroll: true });
    };
    return button(`Use the nearest SLA: ${terms.join(", ")}`, adopt);
  }

  // The old answer goes at the first keystroke, and one that is still on its way is dropped.
  function changed() {
    ticket();
    fill(answer, muted("Working it out…"));
    quoteSoon();
  }

  async function quote() {
    const newest = ticket();
    let shown;
    try {
      const spec = editor.read();
      const found = lacking(spec)
        ? null
        : await call("POST", withQuery("quotes", { chain: id, tenant: tenant.value.trim() }), spec);
      if (!found) shown = muted(lacking(spec));
      else if (found.accepted) shown = offer(found, catalogue.horizon_months);
      else
        shown = [
          element("p", { className: "verdict bad" }, "This SLA cannot be met."),
          element("p", {}, found.reason),
          nearestButton(found.refusal),
        ];
    } catch (problem) {
      shown = explain(problem);
    }
    if (newest()) fill(answer, shown);
  }

  // The same chain keeps its key, so that sending it again after a lost answer books it once.
  function create(spec) {
    const address = withQuery("chains", { tenant: tenant.value.trim() });
    const text = address + JSON.stringify(spec);
    if (text !== submitted.text) submitted = { text, key: newKey() };
    return call("POST", address, spec, { "Idempotency-Key": submitted.key });
  }

  async function change(spec) {
    const patch = patchBetween(specOf(chain), spec);
    if (Object.keys(patch).length) await call("PATCH", path`chains/${id}`, patch, { "If-Match": `"${chain.revision}"` });
    return chain;
  }

  async function work() {
    const spec = editor.read();
    if (lacking(spec)) throw new Problem(422, { detail: lacking(spec) });
    location.hash = path`#/chain/${(await (chain ? change : create)(spec)).id}`;
  }

  const describe = (problem) => [
    explain(problem),
    problem.status === 412 && button("It has changed since you opened it. Start from the new revision", () => location.reload()),
    nearestButton(problem.refusal),
  ];
  const cancel = link(chain ? path`chain/${id}` : "chains", "Cancel", "button");
  const owner = me.operator && !chain && element("div", { className: "whole owner" }, field("For the tenant", tenant));
  const body = element(
    "div",
    { className: "order" },
    section(null, owner, editor.node),
    element("aside", {}, section("Quote", answer)),
  );
  const sheet = form(body, { verb: chain ? "Apply the change" : "Book the chain", work, cancel, describe });
  page.append(heading(chain ? `Change ${chain.name}` : "New chain"), sheet);
  editor.write(chain ? specOf(chain) : {});
  quote();
}
