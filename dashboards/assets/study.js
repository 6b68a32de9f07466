// Fills a study's tables, and marks its map.
const data = JSON.parse(document.getElementById("data").textContent);

for (const [name, { columns, rows }] of Object.entries(data.tables)) {
  const figure = (index) => ({ type: "number", value: (row) => row[index][0], show: (_, row) => row[index][1] });
  const text = (index) => ({ value: (row) => row[index] });
  const described = columns.map(([title, isFigure], index) => ({ title, ...(isFigure ? figure : text)(index) }));
  addTable(document.getElementById(`table-${name}`), rows, described);
}

if (data.map) {
  const marks = Object.entries(data.map).map(([name, numbers]) => [name, new Set(numbers)]);
  new NetworkMap(document.getElementById("map")).show(Object.fromEntries(marks));
}
