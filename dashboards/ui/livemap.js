// The reports' map, kept up to date, with sites and links that can be picked.
import { send } from "./api.js";

const DRAG_PIXELS = 5;

// The page's only markup that is not built from nodes: the service's own template, which escapes every name.
const policy = window.trustedTypes?.createPolicy("map", { createHTML: (text) => text });

export const kindOf = (part) => part.slice(0, part.indexOf(":"));
export const nameOf = (part) => part.slice(part.indexOf(":") + 1);
export const linkLoad = (link) => Math.max(...link.reserved_bps) / link.capacity_bps;

export function partsOf({ sites, links, devices }) {
  const named = (kind, all) => all.map((each) => [`${kind}:${each.name}`, each]);
  return new Map([...named("site", sites), ...named("link", links), ...named("device", devices)]);
}

export function routeMarks(routes, network) {
  const sites = new Map(network.devices.flatMap(({ instances, site }) => instances.map((name) => [name, site])));
  const backups = routes.map(({ backup }) => backup).filter(Boolean);
  return {
    links: routes.flatMap(({ links }) => links),
    backupLinks: backups.flatMap(({ links }) => links),
    ends: routes.flatMap((route) => [route.sites[0], route.sites.at(-1)]),
    stops: [...routes, ...backups].flatMap(({ instances }) => instances.map((name) => sites.get(name))),
  };
}

export class LiveMap {
  constructor(onPick = null) {
    this.node = element("div", { className: "live-map" });
    this.onPick = onPick;
  }

  // It is drawn afresh only when links or the devices in use change.
  async update(network) {
    const names = (all) => all.map(({ name }) => name);
    const shape = JSON.stringify([names(network.links), names(network.devices.filter(({ instances }) => instances.length))]);
    if (shape !== this.shape) {
      const text = await (await send("GET", "ui/map")).text();
      this.adopt(new DOMParser().parseFromString(policy?.createHTML(text) ?? text, "text/html").querySelector("figure"));
      this.shape = shape;
    }
    this.network = network;
  }

  adopt(figure) {
    const old = this.map && DOMRect.fromRect(this.map.box);
    const key = (className, text) => element("span", {}, element("i", { className: `line ${className}` }), text);
    figure.querySelector("figcaption").append(key("marked", "chosen"), key("marked-bad", "down"), key("closed", "drained"));
    this.node.replaceChildren(figure);
    this.map = new NetworkMap(figure.querySelector("svg"));
    if (old) this.map.zoom(old.width / this.map.whole.width, { x: old.x + old.width / 2, y: old.y + old.height / 2 });
    this.links = new Map(this.map.links.map((node, number) => [node.dataset.name, number]));
    this.sites = new Map(this.map.sites.map(({ label }, number) => [label.textContent, number]));
    this.grips = this.map.links.map((node) => node.cloneNode(true));
    this.grips.forEach((grip) => grip.setAttribute("class", "grip"));
    this.map.svg.querySelector("#routes").before(...this.grips);
    if (!this.onPick) return;
    this.grips.forEach((grip) => (grip.dataset.part = `link:${grip.dataset.name}`));
    for (const { node, label } of this.map.sites) {
      node.dataset.part = `site:${label.textContent}`;
      label.parentNode.appendChild(node.querySelector("circle").cloneNode()).setAttribute("class", "grip");
    }
    let pressed = null;
    this.map.svg.addEventListener("pointerdown", (event) => (pressed = event));
    this.map.svg.onclick = (event) => {
      const dragged = pressed && Math.hypot(event.x - pressed.x, event.y - pressed.y) > DRAG_PIXELS;
      if (!dragged && event.detail < 2) this.onPick(event.target.closest("[data-part]")?.dataset.part ?? null);
    };
  }

  // Marks go by name. `loads` stands in for the live links' loads. What is down is always marked.
  show({ links = [], backupLinks = [], stops = [], ends = [], badLinks = [], badSites = [], loads = null } = {}) {
    if (!this.network) return;
    const numbers = (index, names) => new Set(names.map((name) => index.get(name)).filter((number) => number !== undefined));
    const down = (all, key) => all.filter((each) => each.down).map((each) => each[key]);
    for (const link of this.network.links.filter(({ name }) => this.links.has(name))) {
      const [number, load] = [this.links.get(link.name), loads ? (loads.get(link.name) ?? 0) : linkLoad(link)];
      this.map.links[number].setAttribute("class", `${loadClass(load, this.network.max_utilization)} ${link.use}`);
      this.grips[number].firstChild.textContent = `${link.name}: ${percent(load)} of ${rate(link.capacity_bps)}`;
    }
    this.map.show({
      links: numbers(this.links, links),
      backupLinks: numbers(this.links, backupLinks),
      badLinks: numbers(this.links, [...badLinks, ...down(this.network.links, "name")]),
      stops: numbers(this.sites, stops),
      ends: numbers(this.sites, ends),
      badSites: numbers(this.sites, [...badSites, ...down(this.network.sites, "name"), ...down(this.network.devices, "site")]),
    });
  }
}

// The keyboard's way to pick a part. `offer` takes the network.
export function partFinder(title, onPick) {
  const choices = element("datalist", { id: "parts" });
  const input = element("input", { type: "search", placeholder: title, ariaLabel: title, autocomplete: "off" });
  input.setAttribute("list", choices.id);
  let parts = [];
  input.oninput = () => input.setCustomValidity("");
  input.onchange = () => {
    const text = input.value.trim();
    const part = parts.find((each) => each === text) ?? parts.find((each) => nameOf(each).toLowerCase() === text.toLowerCase());
    input.setCustomValidity(part || !text ? "" : "No site, link or device has this name.");
    if (!part) return input.reportValidity();
    input.value = "";
    onPick(part);
  };
  const offer = (network) => {
    parts = [...partsOf(network).keys()];
    fill(
      choices,
      parts.map((value) => element("option", { value })),
    );
  };
  return { node: element("div", { className: "finder" }, input, choices), offer };
}
