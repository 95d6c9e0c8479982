// A node's cell. Each state has a shape of its own, so that colour is never needed to tell them apart.

import { blank, colours, onNewColours } from "./canvas.js";
import { html } from "./dom.js";

export const side = 16;

function triangle(pen, x, tip, base) {
  pen.beginPath();
  pen.moveTo(x + side / 2, tip);
  pen.lineTo(x + side - 3, base);
  pen.lineTo(x + 3, base);
  pen.fill();
}

export function paintNode(pen, { power, flags }, x, y) {
  const has = (flag) => flags.includes(flag);
  const moving = has("starting") || has("stopping");
  const troubled = has("degraded") || has("drift");
  const colour = colours[moving ? "moving" : troubled ? "bad" : power === "unknown" ? "doubt" : power];
  const solid = power === "on" && !moving;
  Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth: 1, font: "bold 12px system-ui", textAlign: "center" });
  if (solid) pen.fillRect(x, y, side, side);
  else pen.strokeRect(x + 0.5, y + 0.5, side - 1, side - 1);
  if (solid) pen.fillStyle = colours.panel;
  if (has("starting")) triangle(pen, x, y + 3, y + side - 4);
  else if (has("stopping")) triangle(pen, x, y + side - 3, y + 4);
  else if (power === "unknown" || troubled) pen.fillText(power === "unknown" ? "?" : "!", x + side / 2, y + side / 2 + 1);
  else if (has("held")) pen.fillRect(x + 3, y + side / 2 - 1, side - 6, 2);
  else if (has("leased")) pen.fillRect(x + side / 2 - 2, y + side / 2 - 2, 4, 4);
}

const samples = [
  ["on", "on"], ["off", "off"], ["unknown", "unknown"], ["starting", "off", "starting"], ["stopping", "on", "stopping"],
  ["degraded or drift", "on", "degraded"], ["leased", "on", "leased"], ["held", "off", "held"],
];

export function legend() {
  return samples.map(([label, power, ...flags]) => {
    const canvas = html("canvas", { "aria-hidden": "true" });
    const draw = () => paintNode(blank(canvas, side, side), { power, flags }, 0, 0);
    draw();
    onNewColours(draw);
    return html("li", {}, canvas, label);
  });
}
