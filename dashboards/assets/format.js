"use strict";

const present = (children) => children.flat(Infinity).filter((child) => child !== null && child !== undefined && child !== false);

// Children that are not nodes become text, so a name is never read as markup.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...present(children));
  return node;
}

// Replaces the children, unless they look the same. The keyboard's focus passes to its counterpart.
function fill(parent, ...children) {
  const fresh = element("div", {}, children).childNodes;
  if (fresh.length === parent.childNodes.length && [...fresh].every((node, n) => node.isEqualNode(parent.childNodes[n]))) return;
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const identity = (node) => node.dataset.key ?? node.ariaLabel ?? node.firstChild?.textContent;
  parent.replaceChildren(...fresh);
  if (!focused) return;
  const counterpart = [...parent.querySelectorAll(focused.tagName)].find((node) => identity(node) === identity(focused));
  counterpart?.focus({ preventScroll: true });
}

const factList = (facts) =>
  element(
    "dl",
    {},
    facts.filter(Boolean).map(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]),
  );
const dot = (kind) => element("i", { className: `dot ${kind}` });

function scaled(value, units) {
  if (value === null || value === undefined) return "–";
  const power = Math.max(0, Math.min(Math.floor(Math.log10(value) / 3), units.length - 1));
  return `${Number((value / 1000 ** power).toPrecision(4))}\u00a0${units[power]}`;
}

const rate = (bps) => scaled(bps, ["bps", "kbps", "Mbps", "Gbps", "Tbps"]);
const time = (us) => scaled(us, ["µs", "ms", "s"]);
const count = (number) => number.toLocaleString("en");
const percent = (share, digits = 3) => (share === null ? "–" : `${Number((100 * share).toPrecision(digits))}%`);

// `segments` are [class, share] pairs; `tick` marks one more share.
function bar(segments, tick = null) {
  const node = element("div", { className: "bar" });
  for (const [className, share] of segments) {
    node.appendChild(element("span", { className })).style.width = `${100 * Math.min(share, 1)}%`;
  }
  if (tick !== null) node.appendChild(element("b")).style.left = `${100 * Math.min(tick, 1)}%`;
  return node;
}

const loadClass = (load, ceiling) => `load${Math.min(Math.ceil((4 * load) / ceiling), 4)}`;
const loadBar = (load, ceiling) => bar([[loadClass(load, ceiling), load]]);

function walkSummary(title, sites, stops) {
  const path = element("div", { className: "muted" }, sites.join(" → "));
  return element(
    "div",
    { className: "route" },
    element("strong", {}, title),
    path,
    stops.map((stop) => element("div", {}, stop)),
  );
}
