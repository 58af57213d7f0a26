// Talking to the server. Every URL is relative, so a proxy may serve it all under a prefix.

import { queryOf } from "./place.js";

export const MOST_ITEMS = 1000;
const STORED_AS = "retentive-key";

/** The key is kept until the tab closes. */
export const key = {
  get: () => sessionStorage.getItem(STORED_AS),
  set: (secret) => sessionStorage.setItem(STORED_AS, secret),
  drop: () => sessionStorage.removeItem(STORED_AS),
};

/** A template for paths that escapes what is put in it, since a thread's id may hold anything. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Returns a successful response, or throws the server's own account of what went wrong. */
export async function request(method, route, { query = {}, json, body, signal, secret = key.get() } = {}) {
  const headers = { Authorization: `Bearer ${secret}`, ...(json && { "Content-Type": "application/json" }) };
  const options = { method, headers, signal, body: json ? JSON.stringify(json) : body };
  const response = await fetch(`api/v1/${route}?${queryOf(query)}`, options).catch((error) => {
    throw signal?.aborted ? error : new Error("The server did not answer. Check that it is still running.");
  });
  if (response.ok) return response;
  if (response.status === 401 && secret === key.get()) dispatchEvent(new Event("key-refused"));
  const answer = await response.json().catch(() => null); // a proxy's error page is not JSON
  throw new Error(answer?.detail ?? `The server answered with status ${response.status}.`);
}

export async function call(method, route, options) {
  const response = await request(method, route, options);
  return response.status === 204 ? null : response.json();
}

/** The API for one place. A screen keeps its own, so an action can never reach a user who was chosen later. */
export function apiFor({ tenant, user, shared, project }, signal) {
  const owner = { tenant, user, shared };
  const address = { ...owner, project, isolate_projects: Boolean(project) };
  return {
    owner,
    address,
    scope: project ? "auto" : "all",
    // Reads are dropped when the reader moves on. Writes never are.
    get: (route, query) => call("GET", route, { query: { ...address, ...query }, signal }),
    ask: (route, json) => call("POST", route, { query: address, json, signal }),
    write: (method, route, json) => call(method, route, { query: address, json }),
  };
}

/** Yields each value of a response in JSON Lines as it arrives. */
export async function* jsonLines(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    yield* lines.filter(Boolean).map((line) => JSON.parse(line));
  }
}
