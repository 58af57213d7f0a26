// Showing what is stored. It may be huge, or run right to left, and must not disturb what is around it.

import { fill, h } from "../dom.js";
import { clip, count, day, moment } from "../words.js";

const FOLDED_CHARS = 360;
const FOLDED_LINES = 6;
const WORTH_FOLDING = 1.5; // times either, or the button would hide less than it takes up

export const storedText = (text) => folded(h("div.stored", { dir: "auto" }), text);

/** For what a program wrote: a tool's arguments or result, or a prompt. */
export function storedCode(value) {
  return folded(h("pre.stored"), typeof value === "string" ? value : JSON.stringify(value, null, 2));
}

/** Only the start of a long text is put on the page until the rest is asked for. */
function folded(element, text) {
  const isShort = text.length <= FOLDED_CHARS * WORTH_FOLDING;
  if (isShort && text.split("\n").length <= FOLDED_LINES * WORTH_FOLDING) return fill(element, text);
  const start = clip(text, FOLDED_CHARS).split("\n").slice(0, FOLDED_LINES).join("\n");
  const toggle = h("button.more", { type: "button", onclick: () => show(toggle.ariaExpanded === "false") });
  function show(all) {
    fill(element, all ? text : start);
    fill(toggle, all ? "Show less" : `Show all ${count(text.length, "character")}`).ariaExpanded = String(all);
  }
  show(false);
  return h("div", element, toggle);
}

export const name = (text) => h("bdi", clip(text, 80));
export const badge = (label, tone = "plain") => h(`span.badge.${tone}`, label);
export const date = (at) => h("time", { datetime: at, title: moment(at) }, day(at));
export const time = (at) => h("time", { datetime: at }, moment(at));

export function heading(title, about, ...actions) {
  return h("header.heading", h("div", h("h1", { tabindex: -1 }, title), about && h("p", about)), actions);
}

export const empty = (title, ...advice) => h("div.empty", h("strong", title), advice.length && h("p", advice));
