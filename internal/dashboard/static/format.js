// Numbers and times as people read them.

const decimal = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const today = new Intl.DateTimeFormat(undefined, clock);
const otherDay = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...clock });

export const number = (n) => decimal.format(n);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const celsius = (degrees) => `${degrees.toFixed(1)} °C`;
export const words = (name) => name.replaceAll("_", " ");
export const shorten = (text, most) => (text.length > most ? text.slice(0, most - 1) + "…" : text);

export function watts(w) {
  if (w >= 1e7) return `${number(w / 1e6)} MW`;
  return w >= 1e4 ? `${number(w / 1e3)} kW` : `${number(w)} W`;
}

export function time(when) {
  const date = new Date(when);
  return (date.toDateString() === new Date().toDateString() ? today : otherDay).format(date);
}

export function some(names, most = 4) {
  const shown = names.slice(0, most).join(", ");
  return names.length > most ? `${shown} and ${number(names.length - most)} more` : shown;
}

export const natural = new Intl.Collator("en", { numeric: true }).compare;
