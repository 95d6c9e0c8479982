// The processes that share the site, and the steps that one of them may yet send.

import { byId, fill, html, word } from "./dom.js";
import { Feed } from "./feed.js";
import { number, shorten, time } from "./format.js";
import { pagedTable } from "./table.js";

const showMembers = pagedTable(byId("members-table"), {
  empty: "This daemon is on its own.",
  columns: {
    Member: (member) => word(member.name),
    Role: (member) => word(member.role, member.role === "refused"),
    Host: (member) => member.host,
    Sites: (member) => member.sites.join(", "),
    Groups: (member) => number(member.groups.length),
    Nodes: (member) => (member.role === "refused" ? "None: its configuration is not the one in force" : shorten(member.nodes, 200)),
  },
});

function show({ members, unassigned, fences }) {
  const problems = [
    unassigned && `No member has ${shorten(unassigned, 200)}.`,
    ...fences.map(({ by, action, nodes, until }) => `${by} may yet send "${action}" to ${shorten(nodes, 200)}. That is reckoned with until ${time(until)}.`),
  ];
  fill(byId("members-problems"), problems.filter(Boolean).map((text) => html("p", { class: "notice" }, text)));
  showMembers(members);
}

new Feed({ panel: byId("members-panel"), path: () => "members", on: ["fleet"], rest: 2000, show });
