// Keeps one answer of the API fresh, for as long as its part of the page is shown.

import { call, Refusal } from "./api.js";
import { html } from "./dom.js";

const feeds = [];
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Tells of each call: "answered", or "failed" with the error as its detail.
export const outcomes = new EventTarget();

export class Feed {
  #busy = false;
  #due = false;
  #shown;
  #fault = html("p", { class: "notice bad", role: "alert" });

  // path() gives what to get, or nothing. show(answer) is called when the answer changes, with null for a 404 if
  // optional. on names the events that make it stale. rest is the least time between calls, in milliseconds.
  constructor({ panel, path, show, on, optional = false, rest = 500 }) {
    Object.assign(this, { panel, path, show, on, optional, rest });
    feeds.push(this);
  }

  // However many events come during a call or the rest after it, they cause one more call.
  async refresh() {
    this.#due = true;
    if (this.#busy) return;
    this.#busy = true;
    while (this.#due && this.path() && !this.panel.closest("[hidden]")) {
      this.#due = false;
      await this.#load(this.path());
      await sleep(this.rest);
    }
    this.#busy = false;
  }

  async #load(path) {
    let answer = null;
    try {
      answer = await call("GET", path);
    } catch (error) {
      if (!(error instanceof Refusal) || error.status === 401) {
        outcomes.dispatchEvent(new CustomEvent("failed", { detail: error }));
        return;
      }
      if (!(this.optional && error.status === 404)) return this.#complain(error);
    }
    outcomes.dispatchEvent(new Event("answered"));
    this.#fault.remove();
    const text = path + JSON.stringify(answer);
    if (path !== this.path() || text === this.#shown) return;
    try {
      this.show(answer);
      this.#shown = text;
    } catch (error) {
      this.#complain(error);
      reportError(error);
    }
  }

  #complain(error) {
    this.#fault.textContent = `Could not refresh this: ${error.message}`;
    this.panel.prepend(this.#fault);
  }
}

// Refreshes the feeds that an event makes stale, or with no event all of them.
export function refresh(event) {
  for (const feed of feeds) if (!event || feed.on.includes(event)) feed.refresh();
}
