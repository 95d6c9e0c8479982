// Request and release, and the running leases.

import { call, Refusal } from "./api.js";
import { aside, byId, html, setText } from "./dom.js";
import { Feed, refresh } from "./feed.js";
import { some, time } from "./format.js";
import { site } from "./site.js";
import { pagedTable } from "./table.js";

const field = (name) => byId(`request-${name}`);
const outcome = field("outcome");
const released = ({ nodes }) => (nodes.length ? `Released ${some(nodes)}.` : "Nothing was released.");
let leases = [];
let waiting = false;

async function change(method, path, body, describe) {
  // A double click must not take two leases.
  if (waiting) return;
  waiting = true;
  outcome.className = "";
  setText(outcome, "Asking…");
  try {
    setText(outcome, describe(await call(method, path, body)));
  } catch (error) {
    outcome.className = "bad";
    setText(outcome, error instanceof Refusal
      ? `Refused: ${error.message}`
      : "The daemon did not answer. Look at the leases before trying again.");
  }
  waiting = false;
  refresh("fleet");
}

function mayEnd(lease) {
  const { role, user } = site.daemon ?? {};
  return role === "admin" || (role === "user" && lease.owner === user);
}

const showLeases = pagedTable(byId("leases"), {
  empty: "No lease is running.", size: 6,
  columns: {
    "Nodes, owner and reason": (lease) => [
      some(lease.nodes, 3),
      aside(`Lease ${lease.id}: ${lease.owner} until ${time(lease.until)}${lease.shared ? ", shared" : ""}`),
      aside(lease.reason),
    ],
    "": (lease) => mayEnd(lease) && html("button", {
      "data-key": lease.id, "aria-label": `Release lease ${lease.id} of ${lease.owner}`,
      click() {
        if (lease.owner !== site.daemon.user && !confirm(`End ${lease.owner}'s lease on ${some(lease.nodes)}?`)) return;
        change("DELETE", `leases/${lease.id}`, undefined, released);
      },
    }, "Release"),
  },
});

new Feed({
  panel: byId("leases-panel"), path: () => "leases", on: ["fleet"],
  show: (answer) => showLeases((leases = answer.leases.toReversed())),
});

site.addEventListener("daemon", () => {
  const viewer = site.daemon.role === "viewer";
  field("fields").disabled = viewer;
  if (viewer) setText(outcome, "A viewer cannot request or release.");
  showLeases(leases);
});

byId("request").addEventListener("submit", (event) => {
  event.preventDefault();
  const nodes = field("nodes").value.trim();
  const count = field("count").valueAsNumber;
  change("POST", "leases", {
    ...(count ? { count, from: nodes } : { nodes }),
    seconds: Math.round(field("hours").valueAsNumber * 3600) || undefined,
    shared: field("shared").checked,
    reason: field("reason").value,
  }, (lease) => `${lease.extended ? "Extended" : "Granted"} lease ${lease.id} on ${some(lease.nodes)} until ${time(lease.until)}.`);
});

byId("release").addEventListener("click", () => {
  if (field("nodes").reportValidity()) change("POST", "release", { nodes: field("nodes").value.trim() }, released);
});
