// Signs in, follows the event stream, and says when the daemon is lost.

import { events, forgetToken, hasToken, setToken } from "./api.js";
import { byId, setText } from "./dom.js";
import { outcomes, refresh } from "./feed.js";
import { time } from "./format.js";

// Sensors change with no event, and a daemon that hangs does not close its stream.
const pollEvery = 10_000;
let stream, retry, heard;
let failures = 0;

function disconnect() {
  clearTimeout(retry);
  stream?.abort();
  stream = null;
}

function showSignedIn(signedIn) {
  byId("main").hidden = byId("views").hidden = byId("caller").hidden = !signedIn;
  byId("sign-in").hidden = signedIn;
  byId("sign-out").hidden = !signedIn || !hasToken();
  setText(byId("lost"), "");
}

function askForToken() {
  if (hasToken()) setText(byId("sign-in-fault"), "The daemon does not accept that token.");
  forgetToken();
  showSignedIn(false);
  byId("token").focus();
}

function fail(error) {
  disconnect();
  if (error.status === 401) return askForToken();
  const what = heard ? `Lost the daemon. What is shown is from ${time(heard)}.` : "Cannot reach the daemon.";
  // The daemon cuts off a reader that falls behind, so one ended stream is no cause for alarm.
  if (failures > 0) setText(byId("lost"), `${what} ${error.status ? `It said: ${error.message} ` : ""}Trying again…`);
  retry = setTimeout(connect, Math.min(250 * 2 ** failures++, 5000));
}

async function connect() {
  disconnect();
  const { signal } = (stream = new AbortController());
  const unanswered = setTimeout(() => signal.aborted || fail(new Error("no answer")), pollEvery);
  let first = true;
  try {
    for await (const event of events(signal)) {
      if (first) {
        clearTimeout(unanswered);
        showSignedIn(true);
      }
      refresh(first || event === "reload" ? undefined : event);
      first = false;
    }
    throw new Error("the stream ended");
  } catch (error) {
    if (!signal.aborted) fail(error);
  }
}

export function start() {
  outcomes.addEventListener("answered", () => {
    heard = Date.now();
    failures = 0;
  });
  outcomes.addEventListener("failed", ({ detail }) => stream && fail(detail));
  byId("sign-in").addEventListener("submit", (event) => {
    event.preventDefault();
    const token = byId("token").value.trim();
    byId("token").value = "";
    // fetch would throw at such a header, which would look like a lost daemon.
    const sendable = /^[ -~]+$/.test(token);
    setText(byId("sign-in-fault"), sendable ? "" : "A token has only printable ASCII characters.");
    if (!sendable) return;
    setToken(token);
    connect();
  });
  byId("sign-out").addEventListener("click", () => {
    forgetToken();
    location.reload();
  });
  // A browser has six connections to a host, and the streams of forgotten tabs would take them all.
  document.addEventListener("visibilitychange", () => (document.hidden ? disconnect() : connect()));
  setInterval(() => stream && refresh(), pollEvery);
  connect();
}
