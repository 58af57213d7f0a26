// Saying what has just happened.

import { fill, h } from "../dom.js";

const SHOWN_MS = 8000;
const notice = document.querySelector("#notice");
let timer;

/** Shows a short message. One with a control, such as Undo, stays until the next, so there is time to reach it. */
export function notify(message, control) {
  clearNotice();
  fill(notice, h("div", h("span", message), control));
  if (!control) timer = setTimeout(clearNotice, SHOWN_MS);
}

export function clearNotice() {
  clearTimeout(timer);
  fill(notice);
}

/** Tells a screen reader what others can see for themselves. */
export function announce(message) {
  fill(document.querySelector("#announcement"), message);
}
