// What drawing on a canvas needs from the page: its colours and its pixel density.

const dark = matchMedia("(prefers-color-scheme: dark)");

// The style sheet's colours, by name.
export const colours = {};

function readColours() {
  const style = getComputedStyle(document.documentElement);
  for (const name of ["panel", "text", "quiet", "accent", "on", "off", "moving", "doubt", "bad"]) {
    colours[name] = style.getPropertyValue(`--${name}`);
  }
}

export const onNewColours = (redraw) => dark.addEventListener("change", redraw);

readColours();
onNewColours(readColours);

// Clears and sizes a canvas, and returns a context that measures in CSS pixels.
export function blank(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  return pen;
}
