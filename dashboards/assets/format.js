"use strict";

// Children that are not nodes become text, so a name is never read as markup.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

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
