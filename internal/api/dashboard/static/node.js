// The node that was picked, in full.

import { byId, fill, html, terms } from "./dom.js";
import { Feed } from "./feed.js";
import { celsius, time, watts, words } from "./format.js";

const panel = byId("node-panel");
const facts = html("dl", { class: "facts" });
const needs = html("dl", { class: "facts" });
const flags = ["assumed", "ready", "busy", "degraded", "drift", "always_on"];
const because = (reason) => (reason ? `: ${reason}` : "");
const describeHold = ({ by, absent, until, reason }) =>
  `by ${by}${until ? ` until ${time(until)}` : ""}${absent ? ", as absent" : ""}${because(reason)}`;
let picked;

const follow = (suffix, on, list, pairsOf) => new Feed({
  panel, on, rest: 100,
  // The count makes picking the same node again a new answer.
  path: () => picked && `nodes/${encodeURIComponent(picked.name)}${suffix}#${picked.count}`,
  show: (answer) => fill(list, terms(pairsOf(answer))),
});

const feeds = [
  follow("", ["fleet"], facts, (node) => [
    ["State", [node.power, ...flags.filter((flag) => node[flag]).map(words), ...(node.adopted ? [] : ["unadopted"])].join(", ")],
    ["Since", node.since && time(node.since)],
    ["Note", node.reason],
    ["Declared", watts(node.watts)],
    ["Measured", node.measured_watts != null && watts(node.measured_watts)],
    ["Inlet", node.inlet_celsius != null && celsius(node.inlet_celsius)],
    ["Held", node.hold && describeHold(node.hold)],
    ...node.leases.map((lease) => [`Lease ${lease.id}`, `${lease.owner} until ${time(lease.until)}${because(lease.reason)}`]),
  ]),
  follow("/needs", [], needs, ({ run, on, off }) => [["To run", run.text], ["To start", on.text], ["To stop", off.text]]),
];

function close() {
  panel.hidden = true;
  byId("fleet-map").firstChild.focus();
}

export function showNode(name) {
  picked = { name, count: (picked?.count ?? 0) + 1 };
  fill(facts);
  fill(needs);
  fill(panel, html("h2", {}, name, html("button", { click: close }, "Close")), facts, needs);
  panel.hidden = false;
  panel.scrollIntoView({ block: "nearest" });
  byId("request-nodes").value = name;
  for (const feed of feeds) feed.refresh();
}
