// The fleet's draw over time.

import { byId, fill, html, setText, svg } from "./dom.js";
import { Feed } from "./feed.js";
import { count, time, watts } from "./format.js";

const chart = byId("power-chart");
const span = byId("power-span");
const [height, left, top, bottom] = [170, 66, 18, 146];
let power;

function roundStep(most) {
  const unit = 10 ** Math.floor(Math.log10(most / 4));
  return [1, 2, 5, 10].find((factor) => factor * unit >= most / 4) * unit;
}

function draw() {
  const width = chart.clientWidth;
  if (!power || !width) return;
  const { samples, all_on_watts: allOn } = power;
  setText(byId("power-note"), "");
  if (samples.length < 2) return fill(chart, html("p", { class: "quiet" }, "The journal covers too little of this period. Try a shorter one."));
  const draws = samples.map((sample) => sample.watts);
  const most = Math.max(allOn, ...draws, 1);
  const x = (i) => left + (i / (samples.length - 1)) * (width - left);
  const y = (w) => bottom - (w / most) * (bottom - top);
  const label = (text, x, y, anchor) => svg("text", { class: "quiet", x, y, "text-anchor": anchor }, text);
  const level = (w, kind) => svg("line", { class: kind, x1: left, x2: width, y1: y(w), y2: y(w) });
  const step = roundStep(most);
  const levels = Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => i * step);
  const ticks = (width > 600 ? [0, 0.25, 0.5, 0.75, 1] : [0, 1]).map((share) => Math.round(share * (samples.length - 1)));
  // Power changes in steps, so the line does too.
  const line = draws.map((w, i) => (i ? `H${x(i)}V${y(w)}` : `M${left} ${y(w)}`)).join("");
  const summary = `mean ${watts(draws.reduce((a, b) => a + b) / draws.length)}, peak ${watts(Math.max(...draws))}`;
  const note = (text) => setText(byId("power-note"), text);
  note(summary);
  fill(chart, svg("svg", {
    width: "100%", height, role: "img", "aria-label": `Declared power over time: ${summary}`,
    mouseleave: () => note(summary),
    mousemove({ offsetX }) {
      const sample = samples[Math.round(((offsetX - left) / (width - left)) * (samples.length - 1))];
      note(sample ? `${time(sample.time)}: ${watts(sample.watts)}, ${count(sample.on, "node")} on` : summary);
    },
  },
    levels.flatMap((w) => [level(w, "rule"), label(watts(w), left - 8, y(w) + 4, "end")]),
    level(allOn, "ceiling"), label(`all on, ${watts(allOn)}`, width, y(allOn) - 5, "end"),
    svg("path", { class: "area", d: `${line}V${bottom}H${left}Z` }), svg("path", { class: "draw", d: line }),
    [...new Set(ticks)].map((i) =>
      label(time(samples[i].time), x(i), height - 6, i === 0 ? "start" : i === samples.length - 1 ? "end" : "middle"))));
}

const feed = new Feed({
  // The daemon reads its journal for this, so it follows the poll and not each event.
  panel: byId("power-panel"), path: () => `power?seconds=${span.value}`, on: [],
  show(answer) {
    power = answer;
    draw();
  },
});

span.addEventListener("input", () => feed.refresh());
new ResizeObserver(() => requestAnimationFrame(draw)).observe(chart);
