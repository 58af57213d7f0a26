// Saying what has just happened.

import { fill, h } from "../dom.js";

const SHOWN_MS = 8000;
const notice = document.querySelector("#notice");
let timer;

/** Shows a short message, with a control such as Undo if one is given. */
export function notify(message, control) {
  clearNotice();
  fill(notice, h("div", h("span", message), control));
  timer = setTimeout(() => notice.matches(":hover, :focus-within") || clearNotice(), SHOWN_MS);
}

export function clearNotice() {
  clearTimeout(timer);
  fill(notice);
}

/** Tells a screen reader what others can see for themselves. */
export function announce(message) {
  fill(document.querySelector("#announcement"), message);
}
