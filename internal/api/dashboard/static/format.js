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
  if (w >= 1e6) return `${+(w / 1e6).toFixed(2)} MW`;
  return w >= 1e3 ? `${number(w / 1e3)} kW` : `${number(w)} W`;
}

export function time(when) {
  const date = new Date(when);
  return (date.toDateString() === new Date().toDateString() ? today : otherDay).format(date);
}

export function some(names, most = 4) {
  if (names.length <= most) return names.join(", ");
  return `${names.slice(0, most - 1).join(", ")} and ${number(names.length - most + 1)} more`;
}

export const natural = new Intl.Collator("en", { numeric: true }).compare;
