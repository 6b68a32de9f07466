// Tenants, their terms and their tokens.
import { call, path } from "./api.js";
import { ask, badge, button, field, heading, link, moment, muted, pagedTable, row, section, select, tell } from "./widgets.js";

const LIFETIMES = [
  ["1d", "In a day"],
  ["30d", "In 30 days"],
  ["90d", "In 90 days"],
  ["365d", "In a year"],
  ["", "Never"],
];

const input = (name, properties = {}) => element("input", { name, spellcheck: false, ...properties });

function editTenant(tenant, refresh) {
  const work = async ({ name, prefixes, max_chains, max_rate }) => {
    const terms = {
      prefixes: prefixes.split(/[\s,]+/).filter(Boolean),
      max_chains: max_chains ? Number(max_chains) : null,
      max_rate: max_rate.trim() || null,
    };
    await (tenant ? call("PATCH", path`tenants/${tenant.name}`, terms) : call("POST", "tenants", { name, ...terms }));
    refresh();
  };
  const fields = [
    !tenant && field("Name", input("name", { required: true })),
    field(
      "Prefixes",
      input("prefixes", { value: tenant?.prefixes.join(", ") ?? "", placeholder: "192.0.2.0/24, 2001:db8::/32" }),
      "Its chains' sources and NAT addresses lie within these",
    ),
    field(
      "Most chains",
      input("max_chains", { type: "number", min: 0, value: tenant?.max_chains ?? "", placeholder: "no quota" }),
    ),
    field(
      "Highest rate",
      input("max_rate", { value: tenant?.max_rate ?? "", placeholder: "no quota" }),
      "Both directions of all its chains, such as 10Gbps",
    ),
  ];
  ask(tenant ? `Terms of ${tenant.name}` : "New tenant", fields, { verb: tenant ? "Save" : "Create", work });
}

function reveal(secret) {
  const shown = input("secret", { value: secret, readOnly: true, onfocus: () => shown.select() });
  const copy =
    navigator.clipboard && button("Copy", () => navigator.clipboard.writeText(secret).then(() => (copy.textContent = "Copied")));
  ask("The new token", [field("Token", shown, "It is shown only this once."), copy], { verb: "Done", cancellable: false });
}

function issueToken(tenant, refresh) {
  const work = async ({ label, expires }) => {
    const holder = tenant === null ? { operator: true } : { tenant };
    reveal((await call("POST", "tokens", { ...holder, label: label.trim() || null, expires: expires || null })).token);
    refresh();
  };
  const fields = [
    field("Label", input("label", { placeholder: "What it is for" })),
    field("Expires", select(LIFETIMES, { name: "expires", value: "90d" })),
  ];
  ask(`A token for ${tenant ?? "an operator"}`, fields, { verb: "Issue", work });
}

const tokenState = ({ revoked, expires }) =>
  revoked ? "revoked" : expires && new Date(expires) < Date.now() ? "expired" : "valid";

export function tenantsView({ page, refresh }) {
  const [tenants, tokens] = [
    section(null),
    section(
      null,
      row(
        element("h2", {}, "Tokens"),
        button("New operator token", () => issueToken(null, refresh)),
      ),
    ),
  ];
  page.append(
    heading(
      "Tenants",
      button("New tenant", () => editTenant(null, refresh), { className: "primary" }),
    ),
    tenants,
    tokens,
  );
  const action = (text, name, work) => button(text, work, { ariaLabel: `${text}: ${name}` });
  const removal = (verb, name, effect, address) =>
    action(verb, name, () => {
      const work = async () => {
        await call("DELETE", address);
        tell(`${name} is ${verb.toLowerCase()}d.`);
        refresh();
      };
      ask(`${verb} ${name}?`, muted(effect), { verb, tone: "danger", work });
    });
  const used = (amount, limit, show) => `${show(amount)}${limit === null ? "" : ` of ${show(limit)}`}`;

  const tenantActions = (tenant) =>
    row(
      action("New token", tenant.name, () => issueToken(tenant.name, refresh)),
      action("Edit", tenant.name, () => editTenant(tenant, refresh)),
      removal("Delete", tenant.name, "Its tokens go with it. It must have no chains.", path`tenants/${tenant.name}`),
    );
  const tenantColumns = [
    { title: "Tenant", value: ({ name }) => link(path`chains?tenant=${name}`, name) },
    { title: "Prefixes", value: ({ prefixes }) => prefixes.join(", ") || "none" },
    { title: "Chains", type: "number", value: (tenant) => used(tenant.chains, tenant.max_chains, count) },
    { title: "Booked", type: "number", value: (tenant) => used(tenant.rate_bps, tenant.max_rate_bps, rate) },
    { title: "Actions", type: "actions", value: tenantActions },
  ];
  const revocation = ({ id, label }) =>
    removal("Revoke", label ?? id, "Whoever uses it is signed out, you too if it is yours.", path`tokens/${id}`);
  const tokenColumns = [
    { title: "Token", value: ({ id, label }) => [label && element("div", {}, label), element("small", {}, id)] },
    { title: "Holder", value: ({ tenant }) => tenant ?? badge("operator", "chosen") },
    { title: "State", value: (token) => badge(tokenState(token)) },
    { title: "Issued", type: "when", value: ({ created }) => moment(created) },
    { title: "Expires", type: "when", value: ({ expires }) => (expires ? moment(expires) : "never") },
    { title: "Actions", type: "actions", value: (token) => tokenState(token) === "valid" && row(revocation(token)) },
  ];
  const tables = [
    pagedTable(tenants, "tenants", tenantColumns, { empty: "There are no tenants yet." }),
    pagedTable(tokens, "tokens", tokenColumns, { empty: "There are no tokens." }),
  ];
  return () => Promise.all(tables.map((table) => table.load()));
}
