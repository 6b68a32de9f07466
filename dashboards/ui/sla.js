// A chain's measurements against what it asked for. Time with no measurements is shown as unknown.
import { get, path } from "./api.js";
import { badge, cards, counted, moment, muted } from "./widgets.js";

export const PERIODS = [
  [900, "Last 15 minutes"],
  [3600, "Last hour"],
  [86400, "Last day"],
  [604800, "Last week"],
  [2592000, "Last 30 days"],
  [31536000, "Last year"],
];
const SPANS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];

// The period starts no earlier than the chain did, and ends by the service's clock.
export function measure(chain, seconds) {
  const from = new Date(Math.max(Date.now() - 1000 * seconds, new Date(chain.created)));
  return get(path`chains/${chain.id}/sla`, { from: from.toISOString() });
}

function span(seconds) {
  const [unit, length] = SPANS.find(([, each]) => seconds >= 1.5 * each) ?? SPANS.at(-1);
  return `${Number((seconds / length).toPrecision(3))}\u00a0${unit}`;
}

// With two digits after the last nine, and rounded down, so that a miss never reads as a pass.
export function uptime(share) {
  const digits = 2 + Math.min(Math.max(Math.ceil(-Math.log10(1 - share)), 2), 8);
  return percent(Math.floor(share * 10 ** digits + 1e-4) / 10 ** digits, digits);
}

const FIGURES = {
  p99_us: { title: "p99 latency", asked: "max_latency_us", show: time, sign: 1 },
  availability: { title: "Availability", asked: "min_availability", show: uptime, sign: -1 },
  loss: { title: "Loss", asked: "max_loss", show: percent, sign: 1 },
};

// The measured figure, and what was asked with a verdict on it.
export function judged(report, key) {
  const { asked, show, sign } = FIGURES[key];
  const [measured, limit] = [report[key], report[asked]];
  const terms = limit === null ? "no bound asked" : `asks ${sign > 0 ? "≤" : "≥"}\u00a0${show(limit)}`;
  if (measured === null) return [element("span", { className: "muted" }, "unknown"), terms];
  return [show(measured), [terms, limit !== null && [" ", badge(sign * (measured - limit) > 0 ? "missed" : "met")]]];
}

export function slaCards(report) {
  const whole = report.measured_seconds + report.unknown_seconds;
  return cards(...Object.entries(FIGURES).map(([key, { title }]) => [title, ...judged(report, key)]), [
    "Unknown time",
    span(report.unknown_seconds),
    whole ? `${percent(report.unknown_seconds / whole)} of the period; neither up nor down` : "",
  ]);
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...present(children));
  return node;
}

const stepState = (point) => (point.down_seconds ? "down" : point.measured_seconds > point.unknown_seconds ? "up" : "unknown");
const peakOf = (report) => Math.max(0, ...report.series.map((point) => point.p99_us ?? 0));
const ceilingOf = (report) => 1.15 * Math.max(report.max_latency_us ?? 0, peakOf(report)) || 1;

// Steps of p99 under the bound, over a strip of up, down and unknown. It stretches to any size.
function plot(report, { titled }) {
  const [start, length] = [new Date(report.start), new Date(report.end) - new Date(report.start) || 1];
  const x = (when) => ((100 * (new Date(when) - start)) / length).toFixed(2);
  const ceiling = ceilingOf(report);
  const y = (us) => (86 * (1 - us / ceiling)).toFixed(2);
  const band = (point, attributes, ...children) =>
    shape("rect", { x: x(point.start), width: (x(point.end) - x(point.start)).toFixed(2), ...attributes }, children);
  const words = (point) =>
    `${new Date(point.start).toLocaleString()}\np99 ${point.p99_us === null ? "unknown" : time(point.p99_us)}, down ${span(point.down_seconds)}, unknown ${span(point.unknown_seconds)}`;
  const steps = report.series.map((point, n) =>
    point.p99_us === null
      ? ""
      : `${(report.series[n - 1]?.p99_us ?? null) === null ? "M" : "L"}${x(point.start)} ${y(point.p99_us)}H${x(point.end)}`,
  );
  const label = `p99 latency and availability over time. Down ${span(report.down_seconds)}, unknown ${span(report.unknown_seconds)}.`;
  return shape(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", class: "plot", role: "img", "aria-label": label },
    report.series.map((point) => band(point, { class: stepState(point), y: 90, height: 10 })),
    report.max_latency_us ? shape("path", { class: "bound", d: `M0 ${y(report.max_latency_us)}H100` }) : null,
    shape("path", { class: "p99", d: steps.join("") }),
    titled && report.series.map((point) => band(point, { class: "step", y: 0, height: 100 }, shape("title", {}, words(point)))),
  );
}

export const sparkline = (report) => plot(report, { titled: false });

export function slaChart(report) {
  const key = (className, text) => element("span", {}, element("i", { className }), text);
  const tick = (us) => {
    const node = element("span", {}, us ? time(us) : "0");
    node.style.top = `${86 * (1 - us / ceilingOf(report))}%`;
    return node;
  };
  const [bound, peak] = [report.max_latency_us ?? 0, peakOf(report)];
  const ticks = [...new Set([0, bound, Math.abs(peak - bound) > 0.12 * ceilingOf(report) && peak > 0.12 * bound ? peak : 0])];
  return [
    element(
      "div",
      { className: "chart" },
      element("div", { className: "ticks" }, ticks.map(tick)),
      plot(report, { titled: true }),
    ),
    element("div", { className: "times muted" }, moment(report.start), moment(report.end)),
    element(
      "p",
      { className: "legend" },
      key("line p99", "measured p99"),
      report.max_latency_us ? key("line bound", "the bound") : null,
      ["up", "down", "unknown"].map((state) => key(`box ${state}`, state)),
    ),
  ];
}

export function outageList({ outages, outage_count, down_seconds }) {
  if (!outage_count) return muted("No outage was measured.");
  const item = (outage) => element("li", {}, moment(outage.start), `, for ${span(outage.seconds)}`);
  const latest = outages.slice(-10).reverse();
  const summary = `${counted(outage_count, "outage")}, ${span(down_seconds)} in all${latest.length < outage_count ? ". The latest" : ""}:`;
  return [element("p", {}, summary), element("ul", {}, latest.map(item))];
}
