// Asking before anything is changed.

import { h } from "../dom.js";
import { form, submit } from "./controls.js";
import { notify } from "./notice.js";
import { refresh } from "./region.js";

/**
 * Opens a form whose values go to `work`. If that fails the form stays open and says why.
 * Otherwise `done` is given its result. A `destructive` one starts with the focus on Cancel.
 */
export function ask({ title, body, confirm, destructive = false, work, done }) {
  const hasField = [body].flat().some((part) => part?.querySelector?.("[required]"));
  const cancel = h("button", { type: "button", autofocus: destructive && !hasField, onclick: leave }, "Cancel");
  const proceed = submit(confirm, destructive ? "destructive" : "primary");
  const dialog = show(title, form("stack", finish, body, h("div.buttons", cancel, proceed)));
  dialog.addEventListener("cancel", leave);

  function leave(event) {
    event.preventDefault();
    if (!proceed.ariaDisabled) dialog.close(); // once it is sent, it is too late to cancel
  }

  async function finish(values) {
    const result = await work(values).catch((error) => {
      if (!dialog.open) notify(error.message); // Back, or a second Escape, has closed it meanwhile
      throw error;
    });
    dialog.close();
    done(result);
  }
}

export function tell(title, ...body) {
  const close = h("button.primary", { type: "button", onclick: () => dialog.close() }, "Done");
  const dialog = show(title, h("div.stack", body, h("div.buttons", close)));
}

/** The usual end of a change: say so, and show the screen as it now is. */
export function changed(message, control) {
  notify(message, control);
  return refresh();
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function show(title, content) {
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, h("h2", title), content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
