// The pieces that views are made of.
import { get, tickets, withQuery } from "./api.js";

const TONES = {
  good: ["active", "in use", "met", "protected", "valid"],
  warn: ["degraded", "draining", "drained", "replanned"],
  bad: ["failed", "down", "lost", "missed", "refused", "revoked", "expired"],
};
const NOTICE_MS = 6000;
const TYPING_MS = 250;

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
export const moment = (when) => element("time", { dateTime: new Date(when).toISOString() }, MOMENT.format(new Date(when)));
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

// One that starts with a key keeps its case.
const sentence = (text) =>
  (/^[\w.]+:/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1)) + (/[.?]$/.test(text) ? "" : ".");

export function money(amount, currency, signDisplay = "auto") {
  const digits =
    Math.abs(amount) >= 1 ? { maximumFractionDigits: Math.abs(amount) < 1000 ? 2 : 0 } : { maximumSignificantDigits: 2 };
  return amount.toLocaleString("en", { signDisplay, ...digits }) + (currency ? `\u00a0${currency}` : "");
}

export const muted = (...children) => element("p", { className: "muted" }, children);
export const note = (...children) => element("p", { className: "note" }, children);
export const row = (...children) => element("div", { className: "row" }, children);
export const link = (address, text, className = "") => element("a", { href: `#/${address}`, className }, text);
export const heading = (title, ...tools) => element("div", { className: "row heading" }, element("h1", {}, title), tools);
export const section = (title, ...children) => element("section", {}, title && element("h2", {}, title), children);
export const field = (title, control, hint = null) => element("label", {}, title, control, hint && element("small", {}, hint));

export function badge(word, tone = Object.keys(TONES).find((each) => TONES[each].includes(word))) {
  return element("span", { className: `badge ${tone ?? ""}` }, word);
}

// Each card is a title, a figure and a remark.
export function cards(...all) {
  const card = ([title, figure, remark]) =>
    element("div", {}, element("dt", {}, title), element("dd", {}, figure, element("small", {}, remark)));
  return element("dl", { className: "cards" }, all.map(card));
}

// Choices are [value, text] pairs.
export function select(choices, properties = {}) {
  return Object.assign(
    element(
      "select",
      {},
      choices.map(([value, text]) => new Option(text, value)),
    ),
    properties,
  );
}

export function afterTyping(work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, TYPING_MS);
  };
}

export function explain(problem) {
  const faults = (problem.errors ?? []).map(({ detail, fix }) => [
    element("p", {}, sentence(detail)),
    fix ? muted(sentence(fix)) : null,
  ]);
  return element("div", { className: "problem" }, faults.length ? faults : element("p", {}, problem.message));
}

// A problem stays until it is dismissed.
export function tell(news) {
  const failed = news instanceof Error;
  const dismiss = element("button", { ariaLabel: "Dismiss", onclick: () => notice.remove() }, "×");
  const notice = element("div", {}, failed ? explain(news) : element("p", {}, news), dismiss);
  document.getElementById("notices").append(notice);
  if (!failed) setTimeout(() => notice.remove(), NOTICE_MS);
}

// Ignores presses while its work goes on. Disabling it would drop the keyboard's focus.
function once(control, work, onProblem) {
  return async (event) => {
    event.preventDefault();
    if (control.ariaDisabled) return;
    control.ariaDisabled = "true";
    try {
      await work();
    } catch (problem) {
      onProblem(problem);
    }
    control.ariaDisabled = null;
  };
}

export function button(text, work, properties = {}) {
  const node = element("button", { type: "button", ...properties }, text);
  node.onclick = once(node, work, tell);
  return node;
}

// A form that shows why its work failed.
export function form(children, { verb, work, tone = "primary", cancel = null, describe = explain }) {
  const trouble = element("div", { role: "alert" });
  const submit = element("button", { className: tone }, verb);
  const node = element("form", { autocomplete: "off", oninput: () => fill(trouble) }, children, trouble, row(submit, cancel));
  const attempt = () => {
    fill(trouble);
    return work(Object.fromEntries(new FormData(node)));
  };
  node.onsubmit = once(submit, attempt, (problem) => fill(trouble, describe(problem)));
  return node;
}

// A modal form. It stays open until its work succeeds, or it is cancelled.
export function ask(title, children, { verb, work = () => null, tone, cancellable = true }) {
  const dialog = element("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, element("h2", {}, title));
  const cancel = cancellable && button("Cancel", () => dialog.close(), { autofocus: tone === "danger" });
  const finish = async (values) => {
    await work(values);
    dialog.close();
  };
  dialog.append(form(children, { verb, tone, cancel, work: finish }));
  document.body.append(dialog);
  dialog.showModal();
}

// A table whose pages come from the service. Each of the `filters` is a control named after its query key.
// `enrich` adds slower figures to rows that are already on show. Returns the table, with `load`,
// and `narrow` for query keys that have no control.
export function pagedTable(parent, address, columns, { filters = [], empty, pageSize = 20, enrich = null, onChoose }) {
  const ticket = tickets();
  let cursors = [null];
  let next = null;
  let narrowed = {};
  const turn = (step) => {
    if (step > 0 && !next) return;
    cursors = step > 0 ? [...cursors, next] : cursors.slice(0, Math.max(1, cursors.length - 1));
    next = null;
    table.load().catch(tell);
  };
  const table = new Table(parent, columns, { onChoose, turn, controls: filters });
  const nothing = parent.appendChild(element("p", { className: "muted empty", hidden: true }));

  table.load = async () => {
    const newest = ticket();
    const asked = { ...narrowed, ...Object.fromEntries(filters.map(({ name, value }) => [name, value.trim()])) };
    const page = await get(address, { ...asked, limit: pageSize, cursor: cursors.at(-1) });
    if (!newest()) return;
    if (!page.items.length && cursors.length > 1) return turn(-1);
    next = page.next;
    const first = cursors.length === 1;
    const draw = () => table.draw(page.items, { status: `Page ${count(cursors.length)}`, first, last: !next });
    table.pager.hidden = first && !next && !filters.length;
    nothing.hidden = page.items.length > 0;
    nothing.textContent = Object.values(asked).some(Boolean) ? "Nothing matches." : empty;
    draw();
    await enrich?.(page.items);
    if (newest()) draw();
  };
  const restart = () => {
    cursors = [null];
    table.load().catch(tell);
  };
  table.narrow = (query) => {
    if (withQuery(address, query) === withQuery(address, narrowed)) return;
    narrowed = query;
    restart();
  };
  filters.forEach((control) => (control.oninput = afterTyping(restart)));
  return table;
}
