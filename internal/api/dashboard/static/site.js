// What every view shares: the caller, the fleet, its totals, and notices about the daemon.

import { byId, fill, html, setText, terms } from "./dom.js";
import { Feed } from "./feed.js";
import { number, time, watts } from "./format.js";

// Dispatches "daemon" and "fleet" when the field of that name changes.
export const site = Object.assign(new EventTarget(), { daemon: null, fleet: null });

let noticed = "";

// The page has other places for the problems of a run, a step, a plan and a lease.
const shownElsewhere = ["run", "step", "unmet", "hazard", "lease_ending"];

function otherProblems(problems) {
  const most = 5;
  const texts = problems.filter((p) => !shownElsewhere.includes(p.kind)).map((p) => `${p.subject}: ${p.detail}`);
  if (texts.length > most) texts.splice(most, Infinity, `napctl status lists ${texts.length - most} more problems.`);
  return texts.map((text) => ["notice", text]);
}

function showNotices() {
  const { daemon, fleet } = site;
  const notices = [
    daemon?.error && ["notice bad", `The daemon is failing: ${daemon.error}`],
    daemon?.reload_error && ["notice bad", `The new configuration was refused, so the old one is in use: ${daemon.reload_error}`],
    ...otherProblems(daemon?.problems ?? []),
    daemon?.dry_run && ["notice", "Dry run: the daemon decides, but switches nothing."],
    fleet?.paused && ["notice", `Nothing is switched: ${fleet.paused}`],
  ].filter(Boolean);
  if (String(notices) === noticed) return;
  noticed = String(notices);
  fill(byId("notices"), notices.map(([kind, text]) => html("p", { class: kind }, text)));
}

function follow(name, show) {
  new Feed({
    panel: byId("main"), path: () => name, on: ["fleet"],
    show(answer) {
      site[name] = answer;
      show(answer);
      showNotices();
      site.dispatchEvent(new Event(name));
    },
  });
}

follow("daemon", (daemon) => setText(byId("caller"), `${daemon.user} (${daemon.role})`));
follow("fleet", (fleet) => fill(byId("summary"), terms([
  ["On", number(fleet.on)],
  ["Off", number(fleet.off)],
  ["Unknown", number(fleet.unknown)],
  ["Drawing", watts(fleet.watts)],
  ["With all on", watts(fleet.all_on_watts)],
  ["Last read", fleet.observed ? time(fleet.observed) : "never"],
])));
