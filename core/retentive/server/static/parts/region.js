// A part of a screen that has to be fetched. Each loads by itself, so a slow one holds up no other.

import { fill, h } from "../dom.js";

const regions = new WeakMap();
const onScreen = () => [...document.querySelectorAll("main .region")].map((element) => regions.get(element));

/** Returns an element that shows what `load` returns, and until then that it is loading. */
export function region(load) {
  const element = h("div.region", h("p.loading", "Loading…"));
  const state = { reload, loading: null };
  let latest = 0;

  function reload() {
    const attempt = ++latest;
    element.ariaBusy = "true";
    return (state.loading = load()
      .catch((error) => failure(error, () => keepingFocus(reload)))
      .then((content) => {
        if (attempt === latest) fill(element, content).ariaBusy = "false"; // or a newer answer is on its way
      }));
  }

  regions.set(element, state);
  reload();
  return element;
}

export function failure(error, retry) {
  const again = h("button", { type: "button", onclick: retry }, "Try again");
  return h("div.banner", { role: "alert" }, h("p", error.message), again);
}

export const loaded = () => Promise.all(onScreen().map((each) => each.loading));

/** Fetches all of the screen again, after something has changed. */
export const refresh = () => keepingFocus(() => Promise.all(onScreen().map((each) => each.reload())));

/** Returns the focus to the same control of the same row, or else to the row that has taken its place. */
async function keepingFocus(change) {
  const rows = () => [...document.querySelectorAll("main [data-key]")];
  const controls = (row) => [...row.querySelectorAll("a, button, input")];
  const focused = document.activeElement;
  const row = focused.closest("[data-key]");
  const position = rows().indexOf(row);
  await change();
  if (document.activeElement !== document.body) return; // it was kept, or the reader has moved it
  const same = row && rows().find((each) => each.dataset.key === row.dataset.key);
  const nearest = same ? controls(same)[controls(row).indexOf(focused)] ?? same : rows()[position];
  (nearest ?? (row && rows().at(-1)) ?? document.querySelector("h1")).focus({ preventScroll: true });
}
