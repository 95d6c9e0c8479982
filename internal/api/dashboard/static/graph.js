// The needs graph.

import { byId, fill, html, setText, svg } from "./dom.js";
import { Feed } from "./feed.js";
import { number, shorten } from "./format.js";
import { memberOf } from "./hostlist.js";
import { around, columnsOf } from "./layout.js";

// More than this cannot be read, so the rest is reached by searching.
const mostVertices = 120;
const [boxWidth, boxHeight, across, down, border] = [150, 40, 206, 58, 6];
const edgeNames = { demand: "demands", run: "needs to run", on: "needs to start", off: "needs to stop", option: "is one choice" };
const search = byId("needs-search");
let graph = { vertices: [], edges: [] };

function seeds(text) {
  const exact = graph.vertices.filter(({ label, kind }) => label === text || (kind === "nodes" && memberOf(label)(text)));
  return exact.length ? exact : graph.vertices.filter(({ label }) => label.toLowerCase().includes(text.toLowerCase()));
}

function choose(text) {
  if (text) return around(seeds(text).map((vertex) => vertex.id), graph.edges);
  return graph.vertices.map((vertex) => vertex.id);
}

// Takes each vertex together with all that it needs, so that what is drawn hangs together.
function limit(ids) {
  const from = Map.groupBy(graph.edges, (edge) => edge.from);
  const kept = new Set();
  function keep(id) {
    if (kept.has(id) || kept.size === mostVertices) return;
    kept.add(id);
    for (const edge of from.get(id) ?? []) if (allowed.has(edge.to)) keep(edge.to);
  }
  const allowed = new Set(ids);
  ids.forEach(keep);
  return kept;
}

function drawEdge({ kind }, from, to) {
  // Edges of several kinds often join one pair.
  const shift = boxHeight / 2 + ({ on: -10, off: 10 }[kind] ?? 0);
  const [x1, x2, reach] = from.x < to.x ? [from.x + boxWidth, to.x - 2, 36] : [from.x, to.x + boxWidth + 2, -36];
  const [y1, y2] = [from.y + shift, to.y + shift];
  // An edge that passes a column bows, so as not to seem to end there.
  const bow = Math.abs(x2 - x1) > across && Math.abs(y2 - y1) < down ? (y1 < y2 ? -1 : 1) * down * 0.75 : 0;
  return svg("path", { class: `edge ${kind}`, "marker-end": "url(#arrow)", d: `M${x1} ${y1}C${x1 + reach} ${y1 + bow} ${x2 - reach} ${y2 + bow} ${x2} ${y2}` });
}

function drawVertex(vertex, { x, y }, needs) {
  const what = vertex.power ?? vertex.kind;
  const description = [`${vertex.label} (${what})`, ...needs].map((line) => shorten(line, 200)).join("\n");
  function centre() {
    search.value = search.value === vertex.label ? "" : vertex.label;
    draw();
  }
  return svg("g", {
    class: `vertex ${what}`, transform: `translate(${x} ${y})`, tabindex: 0, role: "button", "data-key": vertex.label,
    click: centre, keydown: (event) => event.key === "Enter" && centre(),
  },
    svg("title", {}, description),
    svg("rect", { width: boxWidth, height: boxHeight, rx: vertex.kind === "nodes" ? 4 : boxHeight / 2 }),
    svg("text", { x: boxWidth / 2, y: 17, "text-anchor": "middle" }, shorten(vertex.label, 19)),
    svg("text", { x: boxWidth / 2, y: 32, "text-anchor": "middle", class: "quiet" }, what));
}

function draw() {
  const chosen = choose(search.value.trim());
  const kept = limit(chosen);
  const edges = graph.edges.filter((edge) => kept.has(edge.from) && kept.has(edge.to));
  const columns = columnsOf([...kept], edges);
  const rows = Math.max(0, ...columns.map((column) => column.length));
  // Short columns are centred on the first screenful.
  const places = new Map(columns.flatMap((column, c) => column.map((id, r) =>
    [id, { x: border + c * across, y: border + (r + Math.max(0, Math.min(rows, 9) - column.length) / 2) * down }])));
  const vertices = new Map(graph.vertices.map((vertex) => [vertex.id, vertex]));
  const from = Map.groupBy(edges, (edge) => edge.from);
  const needsOf = (id) => (from.get(id) ?? []).map((edge) => `${edgeNames[edge.kind]}: ${vertices.get(edge.to).label}`);
  setText(byId("needs-note"), kept.size < chosen.length
    ? `${kept.size} of ${number(chosen.length)} boxes. Search to see others.`
    : kept.size ? "An arrow points at what is needed." : "Nothing matches.");
  fill(byId("needs-graph"), svg("svg", { width: Math.max(0, columns.length * across - 20), height: rows * down + 3 * border },
    svg("marker", { id: "arrow", markerUnits: "userSpaceOnUse", markerWidth: 8, markerHeight: 8, refX: 7, refY: 4, orient: "auto" },
      svg("path", { d: "M0 0L8 4L0 8Z" })),
    edges.map((edge) => drawEdge(edge, places.get(edge.from), places.get(edge.to))),
    [...places].map(([id, place]) => drawVertex(vertices.get(id), place, needsOf(id)))));
}

new Feed({
  panel: byId("needs-view"), path: () => "graph", on: ["fleet"], rest: 2000,
  show(answer) {
    graph = answer;
    draw();
  },
});

search.addEventListener("input", draw);
fill(byId("needs-legend"), Object.entries(edgeNames).map(([kind, name]) =>
  html("li", {}, svg("svg", { width: 34, height: 8 }, svg("path", { class: `edge ${kind}`, d: "M0 4H34" })), name)));
