// Starts the panels, and shows the view that the address names.

import { byId } from "./dom.js";
import { refresh } from "./feed.js";
import { start } from "./session.js";
import "./fleet.js";
import "./graph.js";
import "./heat.js";
import "./leases.js";
import "./managers.js";
import "./members.js";
import "./plan.js";
import "./power.js";
import "./steering.js";

function showView() {
  const links = [...byId("views").children];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    byId(`${link.hash.slice(1)}-view`).hidden = link !== current;
  }
  refresh();
}

addEventListener("hashchange", showView);
showView();
start();
