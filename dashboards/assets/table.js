// A table that sorts, filters and pages. A column has a title, a `value` to sort by, and maybe a `show`.
function addTable(parent, rows, columns, { sortBy = null, onChoose = null, pageSize = 15 } = {}) {
  if (!parent) return;
  const byValue = new Intl.Collator("en", { numeric: true }).compare;
  const state = { column: sortBy, descending: true, page: 0, filter: "", chosen: null };
  const body = element("tbody");
  const status = element("span");
  const back = element("button", { onclick: () => draw(state.page - 1) }, "Previous");
  const next = element("button", { onclick: () => draw(state.page + 1) }, "Next");
  const search = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const headings = columns.map((column, index) =>
    element("th", { className: column.type ?? "" }, element("button", { onclick: () => sort(index) }, column.title)),
  );
  let shown = rows;

  function sort(index) {
    state.descending = state.column === index ? !state.descending : Boolean(columns[index].type);
    state.column = index;
    select();
  }

  function select() {
    const texts = columns.filter((column) => !column.type);
    const matches = (row) => texts.some((column) => column.value(row).toLowerCase().includes(state.filter));
    shown = state.filter ? rows.filter(matches) : [...rows];
    if (state.column !== null) {
      const { value, type } = columns[state.column];
      const compare = type ? (a, b) => (a ?? -1e300) - (b ?? -1e300) : byValue;
      shown.sort((a, b) => (state.descending ? -1 : 1) * compare(value(a), value(b)));
    }
    const order = state.descending ? "descending" : "ascending";
    headings.forEach((heading, index) => (heading.ariaSort = index === state.column ? order : null));
    draw(0);
  }

  function line(row) {
    const cells = columns.map((column) => {
      const value = column.value(row);
      return element("td", { className: column.type ?? "" }, column.show ? column.show(value, row) : value);
    });
    const node = element("tr", { className: row === state.chosen ? "chosen" : "" }, cells);
    if (onChoose) {
      node.tabIndex = 0;
      node.onclick = () => {
        body.querySelector(".chosen")?.classList.remove("chosen");
        node.classList.add("chosen");
        onChoose((state.chosen = row));
      };
      node.onkeydown = (event) => event.key === "Enter" && node.click();
    }
    return node;
  }

  function draw(page) {
    const first = (state.page = page) * pageSize;
    const last = Math.min(first + pageSize, shown.length);
    body.replaceChildren(...shown.slice(first, last).map(line));
    status.textContent = shown.length ? `${count(first + 1)}–${count(last)} of ${count(shown.length)}` : "No match";
    back.disabled = page === 0;
    next.disabled = last === shown.length;
  }

  search.oninput = () => {
    state.filter = search.value.trim().toLowerCase();
    select();
  };
  if (rows.length > pageSize) parent.append(element("div", { className: "pager" }, search, status, back, next));
  const table = element("table", {}, element("thead", {}, element("tr", {}, headings)), body);
  parent.append(element("div", { className: "scroll" }, table));
  select();
}
