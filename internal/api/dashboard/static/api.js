// Calls the daemon. The token travels only in the Authorization header, and is kept only as long as the tab.

const tokenKey = "napctl-token";
const patience = 20_000;

// A Refusal is an answer. Any other error means that the daemon was not reached.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;
export const setToken = (token) => sessionStorage.setItem(tokenKey, token);
export const forgetToken = () => sessionStorage.removeItem(tokenKey);

async function send(method, path, body, signal) {
  const headers = {};
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(tokenKey)}`;
  if (body) headers["Content-Type"] = "application/json";
  const response = await fetch(`v1/${path}`, {
    method, headers, signal, body: body && JSON.stringify(body), cache: "no-store", redirect: "error",
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new Refusal(response.status, answer.error ?? `The answer was HTTP ${response.status}.`);
}

export async function call(method, path, body) {
  return (await send(method, path, body, AbortSignal.timeout(patience))).json();
}

// Yields the name of each event until the stream ends. EventSource cannot send a header.
export async function* events(signal) {
  const response = await send("GET", "events", undefined, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let partial = ""; ; ) {
    const { done, value } = await reader.read();
    if (done) return;
    const lines = (partial + value).split("\n");
    partial = lines.pop();
    for (const line of lines) if (line.startsWith("event:")) yield line.slice("event:".length).trim();
  }
}
