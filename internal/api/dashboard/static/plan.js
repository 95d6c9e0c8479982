// The plan under way, or else the last one.

import { aside, byId, fill, html, setText, word } from "./dom.js";
import { Feed } from "./feed.js";
import { count, number, shorten, time, words } from "./format.js";
import { pagedTable } from "./table.js";

const marks = { waiting: "○", under_way: "▶", done: "✓", failed: "✗", skipped: "–" };
const mostProblems = 10;

function deed({ action, count: n }) {
  const ofVMs = { start_vm: "start", stop_vm: "shut down", migrate: "migrate", set_quota: "set the quota of" }[action];
  return ofVMs ? `${ofVMs} ${count(n, "VM")}` : `${{ on: "start", off: "stop" }[action] ?? action} ${number(n)}`;
}

const showSteps = pagedTable(byId("plan-steps"), {
  empty: "Nothing has needed switching.",
  columns: {
    State: (step) => word(`${marks[step.state] ?? ""} ${words(step.state)}`, step.state === "failed"),
    Step: (step) => word(deed(step)),
    Names: (step) => shorten(step.nodes, 200),
    Why: (step) => [step.reason, aside(step.cause)],
  },
});

function headline(plan) {
  if (plan.total === 0) return "";
  if (plan.state === "dry_run") return `Dry run: ${count(plan.total, "step")} would be taken`;
  return [
    `${plan.state === "running" ? "Under way" : plan.ended ? `Ended ${time(plan.ended)}` : "Ended"}: ` +
      `${number(plan.done)} of ${count(plan.total, "step")} done`,
    plan.under_way && `${number(plan.under_way)} running`,
    plan.failed && `${number(plan.failed)} failed`,
    plan.starts_only && "starts only",
  ].filter(Boolean).join(", ");
}

function show(plan) {
  setText(byId("plan-note"), headline(plan));
  Object.assign(byId("plan-progress"), { hidden: plan.state !== "running", max: plan.total || 1, value: plan.done + plan.failed });
  const problems = [
    ...plan.unmet.map(({ demand, reason }) => `Unmet, ${demand}: ${reason}`),
    ...plan.hazards.map(({ name, reason, withheld }) => `Hazard${withheld ? " (steps withheld)" : ""}, ${name}: ${reason}`),
  ];
  if (problems.length > mostProblems) problems.splice(mostProblems, Infinity, `And ${number(problems.length - mostProblems)} more.`);
  fill(byId("plan-problems"), problems.map((text) => html("p", { class: "notice" }, text)));
  showSteps(plan.steps);
}

new Feed({ panel: byId("plan-panel"), path: () => "plan", on: ["plan", "fleet"], show });
