// Lists, a page at a time.

import { h } from "../dom.js";
import { here, linkWith } from "../place.js";
import { clip, number } from "../words.js";
import { region } from "./region.js";
import { empty } from "./text.js";

export const PAGE_ITEMS = 50;

/** Reads a count from the URL, where anything may have been typed. */
export const offsetIn = (text) => Math.max(Number.parseInt(text) || 0, 0);

/**
 * A region with the page that the URL names in `parameter`.
 * `fetch` is given `{ limit, offset }`, `show` the page's items, and `none` stands in for an empty list.
 */
export function paged({ fetch, show, none, limit = PAGE_ITEMS, parameter = "offset" }) {
  return region(async () => {
    const offset = offsetIn(here()[parameter]);
    const { items, next_offset: next } = await fetch({ limit, offset });
    const link = (label, to) => h("a.button", { href: linkWith({ [parameter]: to }) }, label);
    if (!items.length) return offset ? empty("There is no more.", link("Back to the start", 0)) : none;
    const pages = pager(
      offset > 0 && link("Previous", Math.max(offset - limit, 0)),
      `${number(offset + 1)} to ${number(offset + items.length)}`,
      next !== null && link("Next", next),
    );
    return [show(items), pages];
  });
}

export function pager(before, range, after, label = "Pages") {
  return (before || after) && h("nav.pager", { "aria-label": label }, h("div", before), range, h("div", after));
}

export const rows = (items, show) => h("ul.rows", items.map((item) => show(item)));

/** One entry of a list. Its `key` is how the focus finds it again after a refresh. */
export function row({ key, body, about, actions, label = "" }) {
  return h("li.row", { "data-key": key, tabindex: -1 }, body, footer(about, actions, label));
}

/** Small print and buttons. `label` tells a screen reader which entry the buttons belong to. */
export function footer(about, actions, label) {
  const buttons = actions && h("div.actions", { role: "group", "aria-label": clip(label, 80) }, actions);
  return h("div.footer", h("div.about", about), buttons);
}
