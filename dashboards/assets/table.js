// A column has a title, a `value` to sort by, and maybe a `show`. One with no `type` holds text.
class Table {
  constructor(parent, columns, { headings = columns.map(({ title }) => title), onChoose = null, turn, controls = [] }) {
    Object.assign(this, { columns, onChoose, chosen: null, body: element("tbody"), status: element("span") });
    this.back = element("button", { onclick: () => turn(-1), disabled: true }, "Previous");
    this.next = element("button", { onclick: () => turn(1), disabled: true }, "Next");
    this.pager = element("div", { className: "pager" }, controls, this.status, this.back, this.next);
    this.headings = columns.map(({ type }, index) => element("th", { className: type ?? "" }, headings[index]));
    const table = element("table", {}, element("thead", {}, element("tr", {}, this.headings)), this.body);
    parent.append(this.pager, element("div", { className: "scroll" }, table));
  }

  line(row) {
    const cells = this.columns.map((column) => {
      const value = column.value(row);
      const cell = element("td", { className: column.type ?? "" }, column.show ? column.show(value, row) : value);
      cell.dataset.title = column.title;
      return cell;
    });
    const key = row.id ?? row;
    const node = element("tr", { className: key === this.chosen ? "chosen" : "" }, cells);
    if (row.id) node.dataset.key = row.id;
    if (this.onChoose) {
      node.tabIndex = 0;
      node.onclick = () => {
        this.choose(key);
        node.classList.add("chosen");
        this.onChoose(row);
      };
      node.onkeydown = (event) => event.key === "Enter" && event.target === node && node.click();
    }
    return node;
  }

  choose(key) {
    this.chosen = key;
    this.body.querySelector(".chosen")?.classList.remove("chosen");
  }

  draw(rows, { status, first, last }) {
    fill(
      this.body,
      rows.map((row) => this.line(row)),
    );
    this.status.textContent = status;
    this.back.disabled = first;
    this.next.disabled = last;
  }
}

// A table that sorts, filters and pages its own rows. Returns a function that gives it new ones.
function addTable(parent, rows, columns, { sortBy = null, onChoose = null, pageSize = 15 } = {}) {
  if (!parent) return;
  const byValue = new Intl.Collator("en", { numeric: true }).compare;
  const state = { column: sortBy, descending: true, page: 0, filter: "" };
  const search = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const table = new Table(parent, columns, {
    headings: columns.map(({ title }, index) => element("button", { onclick: () => sort(index) }, title)),
    onChoose,
    turn: (step) => draw(state.page + step),
    controls: search,
  });
  let shown = rows;

  function sort(index) {
    state.descending = state.column === index ? !state.descending : Boolean(columns[index].type);
    state.column = index;
    select();
  }

  function select(page = 0) {
    const texts = columns.filter((column) => !column.type);
    const matches = (row) => texts.some((column) => column.value(row).toLowerCase().includes(state.filter));
    shown = state.filter ? rows.filter(matches) : [...rows];
    if (state.column !== null) {
      const { value, type } = columns[state.column];
      const compare = type ? (a, b) => (a ?? -1e300) - (b ?? -1e300) : byValue;
      shown.sort((a, b) => (state.descending ? -1 : 1) * compare(value(a), value(b)));
    }
    const order = state.descending ? "descending" : "ascending";
    table.headings.forEach((heading, index) => (heading.ariaSort = index === state.column ? order : null));
    table.pager.hidden = rows.length <= pageSize && !state.filter;
    draw(page * pageSize < shown.length ? page : 0);
  }

  function draw(page) {
    const first = (state.page = page) * pageSize;
    const last = Math.min(first + pageSize, shown.length);
    const status = shown.length ? `${count(first + 1)}–${count(last)} of ${count(shown.length)}` : "No match";
    table.draw(shown.slice(first, last), { status, first: page === 0, last: last === shown.length });
  }

  search.oninput = () => {
    state.filter = search.value.trim().toLowerCase();
    select();
  };
  select();
  return (fresh) => {
    rows = fresh;
    select(state.page);
  };
}
