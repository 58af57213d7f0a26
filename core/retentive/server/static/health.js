// A banner for as long as the store has a fault.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { storedText } from "./parts/text.js";

const CHECK_EVERY_MS = 60_000;
const banner = document.querySelector("#health");

/** Starts checking, and returns a function that stops it. */
export function watchHealth() {
  const watch = new AbortController();
  let shown = "";

  async function check() {
    const { problems } = await call("GET", "health", { signal: watch.signal }).catch((error) => ({
      problems: [error.message],
    }));
    const text = [...new Set(problems)].join("\n");
    if (watch.signal.aborted || text === shown) return; // or a screen reader would say it every minute
    shown = text;
    fill(banner, text && h("div.banner", h("strong", "The store is degraded."), storedText(text)));
  }

  const timer = setInterval(() => document.hidden || check(), CHECK_EVERY_MS);
  check();
  return () => {
    watch.abort();
    clearInterval(timer);
    fill(banner);
  };
}
