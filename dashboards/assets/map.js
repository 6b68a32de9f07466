// Zoom, labels that do not overlap, and the chosen chain's routes, on the SVG that the page came with.
class NetworkMap {
  constructor(svg) {
    this.svg = svg;
    this.box = svg.viewBox.baseVal;
    this.whole = { width: this.box.width, height: this.box.height };
    this.links = [...svg.querySelectorAll("#links path")];
    this.sites = [...svg.querySelectorAll(".site")].map((node) => ({
      node,
      label: node.querySelector("text"),
      x: Number(node.dataset.x),
      y: Number(node.dataset.y),
      radius: Number(node.dataset.r) + 2.5 * (node.querySelectorAll("circle").length - 1),
      rank: 0,
    }));
    svg.parentNode.querySelector("#zoom-in").onclick = () => this.zoom(0.5);
    svg.parentNode.querySelector("#zoom-out").onclick = () => this.zoom(2);
    svg.ondblclick = (event) => this.zoom(0.5, this.pointOf(event));
    svg.onpointerdown = (event) => (this.grip = this.pointOf(event));
    svg.onpointerup = svg.onpointerleave = () => (this.grip = null);
    svg.onpointermove = (event) => {
      if (!this.grip) return;
      const point = this.pointOf(event);
      this.moveTo(this.box.x + this.grip.x - point.x, this.box.y + this.grip.y - point.y);
    };
    this.placeLabels();
    new ResizeObserver(() => this.placeLabels()).observe(svg);
  }

  pointOf(event) {
    return new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM().inverse());
  }

  moveTo(x, y) {
    this.box.x = Math.max(0, Math.min(x, this.whole.width - this.box.width));
    this.box.y = Math.max(0, Math.min(y, this.whole.height - this.box.height));
  }

  zoom(factor, centre = { x: this.box.x + this.box.width / 2, y: this.box.y + this.box.height / 2 }) {
    const shrink = Math.max(1 / 64, Math.min(1, (factor * this.box.width) / this.whole.width));
    this.box.width = this.whole.width * shrink;
    this.box.height = this.whole.height * shrink;
    this.moveTo(centre.x - this.box.width / 2, centre.y - this.box.height / 2);
    this.svg.style.touchAction = shrink < 1 ? "none" : "";
    this.svg.querySelectorAll(".grid text").forEach((text) => (text.style.display = shrink < 1 ? "none" : ""));
    this.placeLabels();
  }

  // The most important sites choose first among four places round their marks; the rest may go without.
  placeLabels() {
    // On a narrow screen, marks and labels shrink less than the map does.
    const narrowing = Math.min(1, (1.2 * this.svg.clientWidth || Infinity) / this.whole.width);
    const scale = (narrowing * this.whole.width) / this.box.width;
    this.svg.style.setProperty("--shrink", 1 / scale);
    const taken = new Set();
    const cells = (x, y, width, height) => {
      const found = [];
      for (let i = Math.floor(x / 5); i <= (x + width) / 5; i++) {
        for (let j = Math.floor(y / 5); j <= (y + height) / 5; j++) found.push(i * 100003 + j);
      }
      return found;
    };
    for (const { x, y, radius } of this.sites) {
      const inner = 0.6 * radius;
      cells(x * scale - inner, y * scale - inner, 2 * inner, 2 * inner).forEach((cell) => taken.add(cell));
    }
    let left = 70 * scale * scale;
    for (const site of [...this.sites].sort((a, b) => b.rank - a.rank || b.radius - a.radius)) {
      const width = 6.2 * site.label.textContent.length;
      const gap = site.radius + 5;
      const places = [[gap, -5], [-gap - width, -5], [-width / 2, -gap - 10], [-width / 2, gap]];
      const area = ([dx, dy]) => cells(site.x * scale + dx, site.y * scale + dy, width, 10);
      const inside = ([dx]) => site.x + dx / scale > 0 && site.x + (dx + width) / scale < this.whole.width;
      const free = left > 0 && places.find((each) => inside(each) && !area(each).some((cell) => taken.has(cell)));
      const place = free || (site.rank > 1 && (places.find(inside) ?? places[0]));
      site.label.style.display = place ? "" : "none";
      if (!place) continue;
      left -= 1;
      area(place).forEach((cell) => taken.add(cell));
      site.label.setAttribute("x", place[0]);
      site.label.setAttribute("y", place[1] + 9);
    }
  }

  show({ links, stops, backupLinks = [], ends = new Set(), badLinks = [], badSites = new Set() }) {
    const trace = (className) => (link) => {
      const path = this.links[link].cloneNode();
      path.setAttribute("class", className);
      return path;
    };
    const spare = [...backupLinks].filter((link) => !links.has(link));
    const traces = [...[...links].map(trace("")), ...spare.map(trace("backup")), ...[...badLinks].map(trace("bad"))];
    this.svg.querySelector("#routes").replaceChildren(...traces);
    this.sites.forEach((site, number) => {
      site.rank = ends.has(number) || badSites.has(number) ? 2 : Number(stops.has(number));
      site.node.classList.toggle("stop", ends.has(number) || stops.has(number));
      site.node.classList.toggle("bad", badSites.has(number));
    });
    this.placeLabels();
  }
}
