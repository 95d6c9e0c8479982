// The managers and their last decisions.

import { aside, byId, html, setText, word } from "./dom.js";
import { Feed } from "./feed.js";
import { count, natural, number, time } from "./format.js";
import { pagedTable } from "./table.js";

const search = byId("managers-search");
let managers = [];
let decisions = [];

const stateOf = (manager) => manager.state + (manager.blocked ? ", blocked" : "");
const troubled = (manager) => manager.state === "lost" || manager.blocked;
const verdict = (decision) => (decision.fault ? html("span", { class: "bad" }, `✗ ${decision.text}`) : decision.text);

// A sensor that failed has no value, and must not look like a zero.
const sensor = ([name, { value, fault }]) => fault || value == null
  ? html("div", { class: "bad" }, `✗ ${name}: ${fault || "no reading"}`)
  : html("div", {}, `${name} ${Number.isInteger(value) ? number(value) : +value.toPrecision(4)}`);

const showManagers = pagedTable(byId("managers-table"), {
  empty: "No manager to show.", size: 10,
  columns: {
    Manager: (manager) => [manager.name, aside(manager.class + (manager.parent ? ` in ${manager.parent}` : "") + (manager.member ? `, on ${manager.member}` : ""))],
    State: (manager) => word(stateOf(manager), troubled(manager)),
    Profile: (manager) => manager.profile,
    Wants: (manager) => word(count(manager.wants, "node")),
    Sensors: (manager) => Object.entries(manager.sensors ?? {}).map(sensor),
    "Last decision"({ decisions }) {
      const last = decisions?.at(-1);
      return last && [verdict(last), aside(`${time(last.time)}, on ${last.event}`)];
    },
  },
});

const showDecisions = pagedTable(byId("decisions"), {
  empty: "No decision to show.", size: 10,
  columns: {
    Time: (decision) => word(time(decision.time)),
    Manager: (decision) => decision.manager,
    Event: (decision) => decision.event,
    Policy: (decision) => decision.policy,
    Decision: verdict,
  },
});

function filter() {
  const text = search.value.trim().toLowerCase();
  const mentions = (...fields) => fields.some((field) => field?.toLowerCase().includes(text));
  const shown = managers.filter((m) => mentions(m.name, m.class, m.manager_class, m.parent, m.profile, stateOf(m)));
  const names = new Set(shown.map((manager) => manager.name));
  setText(byId("managers-note"), (text && `${number(shown.length)} of `) + count(managers.length, "manager"));
  showManagers(shown);
  showDecisions(decisions.filter((decision) => names.has(decision.manager) || mentions(decision.manager)));
}

new Feed({
  panel: byId("managers-panel"), path: () => "managers", on: ["decision"], optional: true, rest: 2000,
  show(answer) {
    // Among a thousand, those in trouble belong on the first page.
    managers = (answer?.managers ?? []).toSorted((a, b) => troubled(b) - troubled(a) || natural(a.name, b.name));
    filter();
  },
});

new Feed({
  panel: byId("decisions-panel"), path: () => "decisions", on: ["decision"], optional: true,
  show(answer) {
    decisions = (answer?.decisions ?? []).toReversed();
    filter();
  },
});

search.addEventListener("input", filter);
