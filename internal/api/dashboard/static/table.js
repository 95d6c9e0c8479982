// A table in pages, so that the document stays small however many rows there are.

import { aside, fill, html } from "./dom.js";
import { number } from "./format.js";

// columns maps each heading to a function from a row to its cell. It returns the function that shows rows.
export function pagedTable(parent, { columns, empty, size = 12 }) {
  let rows = [];
  let page = 0;

  function draw() {
    const last = Math.max(0, Math.ceil(rows.length / size) - 1);
    page = Math.max(0, Math.min(page, last));
    if (rows.length === 0) return fill(parent, html("p", { class: "quiet" }, empty));
    const shown = rows.slice(page * size, (page + 1) * size);
    const turn = (label, by) => html("button", { "data-key": label, click() { page += by; draw(); } }, label);
    fill(parent,
      html("table", {},
        html("thead", {}, html("tr", {}, Object.keys(columns).map((name) => html("th", { scope: "col" }, name)))),
        html("tbody", {}, shown.map((row) => html("tr", {}, Object.values(columns).map((cell) => html("td", {}, cell(row))))))),
      last > 0 && html("p", { class: "pages" },
        aside(`${number(page * size + 1)}–${number(page * size + shown.length)} of ${number(rows.length)}`),
        turn("Previous", -1), turn("Next", 1)));
  }

  return (next) => {
    rows = next;
    draw();
  };
}
