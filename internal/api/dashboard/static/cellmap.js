// A scrolling map with a cell for each item, in rows by rack. One canvas draws only the rows in view.

import { blank, colours, onNewColours } from "./canvas.js";
import { html, setText } from "./dom.js";
import { natural, shorten } from "./format.js";

const gap = 2;
const hint = "Point at a cell, or use the arrow keys.";

export class CellMap {
  #racks = [];
  #rows = [];
  #margin = 0;
  // The name of the item under the keyboard's cursor, which outlasts a refresh.
  #cursor;

  // An item has a name and a rack. paint(pen, item, x, y) draws one, describe(item) puts it in words, and pick(item)
  // is called on a click or Enter.
  constructor(parent, { label, width, height, paint, describe, pick }) {
    Object.assign(this, { paint, describe, pick, across: width + gap, down: height + gap });
    this.canvas = html("canvas", {
      click: (event) => this.#choose(this.#at(event)),
      mousemove: (event) => this.#say(this.#at(event)),
    });
    this.extent = html("div", {}, this.canvas);
    this.view = html("div", {
      class: "cells", tabindex: 0, role: "application", "aria-label": `${label}. Use the arrow keys.`,
      scroll: () => this.#draw(), keydown: (event) => this.#press(event),
    }, this.extent);
    this.caption = html("p", { class: "caption quiet", "aria-live": "polite" }, hint);
    parent.append(this.view, this.caption);
    new ResizeObserver(() => requestAnimationFrame(() => this.#layOut())).observe(this.view);
    onNewColours(() => this.#draw());
  }

  show(items, width = this.across - gap) {
    this.across = width + gap;
    this.#racks = [...Map.groupBy(items, (item) => item.rack)].sort(([a], [b]) => !a - !b || natural(a, b));
    this.#layOut();
    this.#say(items.find((item) => item.name === this.#cursor));
  }

  #layOut() {
    if (!this.view.clientWidth) return;
    const longest = this.#racks.reduce((most, [rack]) => Math.max(most, rack.length), 0);
    this.#margin = longest ? 12 + 7 * Math.min(Math.max(longest, 7), 14) : gap;
    const fit = Math.max(1, Math.floor((this.view.clientWidth - this.#margin) / this.across));
    // Many small racks go in lanes side by side, like the columns of a newspaper.
    const lane = this.#margin + this.across * this.#racks.reduce((most, [, items]) => Math.max(most, items.length), 0) + 24;
    const perLane = Math.max(10, Math.ceil(this.#racks.length / Math.max(1, Math.floor(this.view.clientWidth / lane))));
    this.#rows = [];
    let [y, height] = [0, 0];
    this.#racks.forEach(([rack, items], r) => {
      const x = lane * Math.floor(r / perLane);
      if (r % perLane === 0) y = gap;
      for (let i = 0; i < items.length; i += fit, y += this.down) {
        this.#rows.push({ x, y, label: longest && i === 0 ? rack || "no rack" : "", items: items.slice(i, i + fit) });
      }
      height = Math.max(height, (y += 2 * gap));
    });
    this.extent.style.height = `${height}px`;
    this.#draw();
  }

  #draw() {
    const { scrollTop, clientWidth, clientHeight } = this.view;
    const pen = blank(this.canvas, clientWidth, Math.min(clientHeight, parseInt(this.extent.style.height) || 0));
    for (const row of this.#rows) {
      const y = row.y - scrollTop;
      if (y < -this.down || y > clientHeight) continue;
      Object.assign(pen, { font: "12px system-ui", textAlign: "left", fillStyle: colours.quiet });
      pen.fillText(shorten(row.label, 14), row.x, y + this.down / 2, this.#margin - 6);
      row.items.forEach((item, column) => {
        const x = row.x + this.#margin + column * this.across;
        this.paint(pen, item, x, y);
        if (item.name !== this.#cursor) return;
        Object.assign(pen, { strokeStyle: colours.text, lineWidth: 2 });
        pen.strokeRect(x - 1, y - 1, this.across, this.down);
      });
    }
  }

  #at({ offsetX, offsetY }) {
    const y = offsetY + this.view.scrollTop;
    const row = this.#rows.findLast((row) => offsetX >= row.x && y >= row.y && y < row.y + this.down);
    return row?.items[Math.floor((offsetX - row.x - this.#margin) / this.across)];
  }

  #say(item) {
    setText(this.caption, item ? this.describe(item) : hint);
  }

  #point(item) {
    this.#cursor = item.name;
    this.#say(item);
    this.#draw();
  }

  #choose(item) {
    if (!item) return;
    this.#point(item);
    this.pick?.(item);
  }

  #press(event) {
    const rows = this.#rows;
    const isCursor = (item) => item.name === this.#cursor;
    const r = rows.findIndex((row) => row.items.some(isCursor));
    const c = rows[r]?.items.findIndex(isCursor) ?? 0;
    const move = {
      ArrowLeft: c === 0 && r > 0 ? [r - 1, Infinity] : [r, c - 1],
      ArrowRight: c + 1 === rows[r]?.items.length && rows[r + 1] ? [r + 1, 0] : [r, r < 0 ? 0 : c + 1],
      ArrowUp: [r - 1, c], ArrowDown: [r + 1, c], PageUp: [r - 10, c], PageDown: [r + 10, c],
      Home: [0, 0], End: [Infinity, Infinity], Enter: [r, c],
    }[event.key];
    if (!move || rows.length === 0 || event.altKey || event.metaKey) return;
    event.preventDefault();
    const nearest = (list, i) => list[Math.max(0, Math.min(i, list.length - 1))];
    const row = nearest(rows, move[0]);
    const { scrollTop, clientHeight } = this.view;
    this.view.scrollTop = Math.min(row.y - gap, Math.max(scrollTop, row.y + this.down - clientHeight));
    if (event.key === "Enter") this.#choose(nearest(row.items, move[1]));
    else this.#point(nearest(row.items, move[1]));
  }
}
