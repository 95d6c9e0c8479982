// The tree that routes requests for a kind of node, from the cell down.

import { byId, word } from "./dom.js";
import { Feed } from "./feed.js";
import { number } from "./format.js";
import { pagedTable } from "./table.js";

const depths = { cell: 0, router: 1, switch: 2, group: 3 };
const flatten = (part) => [part, ...(part.children ?? []).flatMap(flatten)];
const metric = (name) => (part) => part.metrics[name].toFixed(2);
const title = ({ level, name }) => (level === "cell" ? level : `${level} ${name || "for no kind"}`);

const showParts = pagedTable(byId("steering-table"), {
  empty: "This site has no steering block, and no node with a kind.", size: 20,
  columns: {
    Part: (part) => word("\u2003".repeat(depths[part.level]) + title(part)),
    Nodes: (part) => part.nodes,
    Free: (part) => word(`${number(part.free_count)} of ${number(part.node_count)}`),
    "Energy efficiency": metric("energy_efficiency"),
    "Thermal headroom": metric("thermal_headroom"),
    "Management cost": metric("management_cost"),
    Suitability: (part) => part.index.toFixed(2),
  },
});

new Feed({
  panel: byId("steering-panel"), path: () => "hierarchy", on: ["fleet"], optional: true, rest: 2000,
  show: (answer) => showParts(answer?.cell ? flatten(answer.cell) : []),
});
