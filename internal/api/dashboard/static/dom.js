// Builds elements. A string always becomes a text node, so no answer of the API is ever read as markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat().filter((child) => child != null && child !== false);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

// An attribute whose value is a function listens to the event of that name.
export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Replaces the children. The focus moves to the new element with the same data-key, or a refresh would lose it.
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...present(children));
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

// Leaves equal text alone, since a screen reader reads out each change to a live region.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// Makes the rows of a <dl> from [term, value] pairs, less those with no value.
export const terms = (pairs) =>
  pairs.filter(([, value]) => value).map(([term, value]) => html("div", {}, html("dt", {}, term), html("dd", {}, value)));

export const word = (text, bad) => html("span", { class: bad ? "word bad" : "word" }, text);
export const aside = (text) => html("span", { class: "quiet" }, text);
