// The fleet by rack and state, with its search and filters.

import { colours } from "./canvas.js";
import { CellMap } from "./cellmap.js";
import { byId, fill, html, setText, word } from "./dom.js";
import { count, natural, number, shorten, some, words } from "./format.js";
import { legend, paintNode, side } from "./glyphs.js";
import { memberOf } from "./hostlist.js";
import { showNode } from "./node.js";
import { site } from "./site.js";
import { pagedTable } from "./table.js";

const states = [
  "on", "off", "unknown", "ready", "starting", "stopping", "busy", "degraded", "drift", "assumed", "held", "leased",
  "always_on", "unadopted",
];
const [mostNamed, longestName] = [64, 24];
const [search, rack, state] = ["search", "rack", "state"].map((name) => byId(`fleet-${name}`));
const stateOf = (group) => [group.power, ...group.flags].map(words).join(", ");
const option = (value, label) => html("option", { value }, label);

let nodes = [];
let racks = [];
// The room for a name beside each cell. There is some only while few nodes are shown.
let nameWidth = 0;

function paint(pen, node, x, y) {
  paintNode(pen, node.group, x, y);
  if (!nameWidth) return;
  Object.assign(pen, { fillStyle: colours.text, font: "12px system-ui", textAlign: "left" });
  pen.fillText(shorten(node.name, longestName), x + side + 5, y + side / 2 + 1, nameWidth - 10);
}

const map = new CellMap(byId("fleet-map"), {
  label: "Nodes by rack", width: side, height: side, paint,
  describe: ({ name, group }) => `${name}: ${stateOf(group)}${group.holder && ` (${group.holder})`}`,
  pick: (node) => showNode(node.name),
});

const showTable = pagedTable(byId("fleet-table"), {
  empty: "No node matches.",
  columns: {
    Rack: ([group]) => group.rack,
    Nodes: ([group, members]) =>
      members.length === group.names.length ? shorten(group.nodes, 200) : some(members.map((node) => node.name)),
    Count: ([, members]) => word(number(members.length)),
    State: ([group]) => stateOf(group),
    Holder: ([group]) => group.holder,
  },
});

function filter() {
  const text = search.value.trim().toLowerCase();
  const listed = memberOf(text);
  const shown = nodes.filter(({ lower, group }) =>
    (rack.selectedIndex <= 0 || group.rack === rack.value) &&
    (!state.value || group.power === state.value || group.flags.includes(state.value)) &&
    (lower.includes(text) || group.holder.toLowerCase().includes(text) || listed(lower)));
  const all = count(nodes.length, "node");
  setText(byId("fleet-count"), shown.length === nodes.length ? all : `${number(shown.length)} of ${all}`);
  nameWidth = shown.length > mostNamed ? 0 : 18 + 7.5 * Math.min(longestName, Math.max(0, ...shown.map((node) => node.name.length)));
  map.show(shown, side + Math.ceil(nameWidth));
  showTable([...Map.groupBy(shown, (node) => node.group)]);
  return shown;
}

// The list is rebuilt only when it changes, since that closes it if it is open.
function offerRacks(groups) {
  const next = [...new Set(groups.map((group) => group.rack))].sort(natural);
  if (String(next) === String(racks) && next.length === racks.length) return;
  const chosen = rack.selectedIndex > 0 ? rack.value : null;
  racks = next;
  fill(rack, option("", "All"), racks.map((name) => option(name, name || "no rack")));
  rack.selectedIndex = racks.indexOf(chosen) + 1;
}

site.addEventListener("fleet", () => {
  const { groups } = site.fleet;
  nodes = groups.flatMap((group) => group.names.map((name) => ({ name, lower: name.toLowerCase(), rack: group.rack, group })));
  // A node keeps its place in its rack when its state changes.
  nodes.sort((a, b) => natural(a.name, b.name));
  offerRacks(groups);
  filter();
});

fill(state, option("", "All"), states.map((name) => option(name, words(name))));
fill(byId("fleet-legend"), legend());
for (const field of [search, rack, state]) field.addEventListener("input", filter);
search.addEventListener("keydown", (event) => {
  const first = event.key === "Enter" && filter()[0];
  if (first) showNode(first.name);
});
