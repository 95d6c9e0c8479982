// The estimated inlet temperatures, and the cost of cooling.

import { CellMap } from "./cellmap.js";
import { byId, fill, setText, terms } from "./dom.js";
import { Feed } from "./feed.js";
import { celsius, count, watts } from "./format.js";
import { firstHost } from "./hostlist.js";
import { site } from "./site.js";
import { pagedTable } from "./table.js";

const [width, height] = [44, 26];
let heat, coolest, hottest;

// Supply air is often set so that the hottest inlet is exactly at the red line, give or take rounding.
const isOver = (slot) => slot.inlet_celsius > heat.red_line + 0.005;
const reading = (slot) => celsius(slot.inlet_celsius) + (isOver(slot) ? ", over the red line" : "");

function paint(pen, slot, x, y) {
  const warmth = (slot.inlet_celsius - coolest) / Math.max(Math.min(hottest, heat.red_line) - coolest, 1);
  pen.fillStyle = isOver(slot) ? "#a51616" : `hsl(${52 - 34 * warmth} 92% ${90 - 32 * warmth}%)`;
  pen.fillRect(x, y, width, height);
  Object.assign(pen, { fillStyle: isOver(slot) ? "#fff" : "#1a1f29", font: "12px system-ui", textAlign: "center" });
  pen.fillText(slot.inlet_celsius.toFixed(1) + (isOver(slot) ? "!" : ""), x + width / 2, y + height / 2 + 1);
}

const map = new CellMap(byId("heat-map"), {
  label: "Inlet temperatures", width, height, paint,
  describe: (slot) => `${slot.name} (${slot.nodes}): ${reading(slot)}`,
});

const showTable = pagedTable(byId("heat-table"), {
  empty: "The estimate has no slots.",
  columns: { Slot: (slot) => slot.name, Nodes: (slot) => slot.nodes, Inlet: reading },
});

function showMap() {
  if (!heat || byId("heat-view").hidden) return;
  const rackOf = new Map(site.fleet?.groups.flatMap((group) => group.names.map((name) => [name, group.rack])));
  map.show(heat.slots.map((slot) => ({ ...slot, rack: rackOf.get(firstHost(slot.nodes)) ?? "" })));
}

function show(answer) {
  heat = answer;
  byId("heat-body").hidden = !heat;
  if (!heat) return setText(byId("heat-note"), "This site has no estimate of heat.");
  const ranked = heat.slots.toSorted((a, b) => b.inlet_celsius - a.inlet_celsius);
  [hottest, coolest] = [ranked[0]?.inlet_celsius, ranked.at(-1)?.inlet_celsius];
  // A site that gives only a PUE has no temperatures.
  const modelled = ranked.length > 0;
  byId("heat-map").hidden = !modelled;
  setText(byId("heat-note"), modelled ? `Estimated inlets of ${count(ranked.length, "slot")}, ${celsius(coolest)} to ${celsius(hottest)}` : "");
  setText(byId("heat-warning"), heat.over_red_line ? `Over the red line of ${celsius(heat.red_line)}. The slots above it are marked “!”.` : "");
  fill(byId("heat-figures"), terms([
    ["IT", watts(heat.it_watts)], ["Cooling", watts(heat.cooling_watts)], ["Total", watts(heat.total_watts)],
    ["PUE", heat.pue.toFixed(2)], ["COP", modelled && heat.cop.toFixed(2)],
    ["Supply", modelled && celsius(heat.supply_celsius)], ["Red line", modelled && celsius(heat.red_line)],
  ]));
  showTable(ranked);
  showMap();
}

new Feed({ panel: byId("heat-view"), path: () => "heat", on: ["fleet"], optional: true, rest: 2000, show });
site.addEventListener("fleet", showMap);
