// Buttons, fields and forms.

import { fill, h } from "../dom.js";
import { notify } from "./notice.js";

/** Runs a control's work once at a time. It is not `disabled` meanwhile, since that would drop the focus. */
async function working(control, work, report) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") report(error.message); // or the reader has moved on
  } finally {
    control.ariaDisabled = null;
  }
}

export function button(label, work, look = "plain") {
  const element = h(`button.${look}`, { type: "button", onclick: () => working(element, work, notify) }, label);
  return element;
}

export const submit = (label, look = "primary") => h(`button.${look}`, { type: "submit" }, label);

/** A form that gives its values to `work`, and shows what that throws. */
export function form(look, work, ...children) {
  const problem = h("p.problem", { role: "alert" });
  const element = h(`form.${look}`, { onsubmit, autocomplete: "off" }, children, problem);
  function onsubmit(event) {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(element));
    fill(problem);
    working(element.querySelector("[type=submit]"), () => work(values), (message) => fill(problem, message));
  }
  return element;
}

/** Labels a control. Its id lets the router give the focus back to it when the screen is built again. */
export function field(label, control) {
  control.id = `field-${control.name}`;
  return h("div.field", h("label", { for: control.id }, label), control);
}

export const input = (label, name, attributes) => field(label, h("input", { name, ...attributes }));

export function select(label, name, options, chosen) {
  const choices = Object.entries(options).map(([value, text]) => new Option(text, value, false, value === chosen));
  return field(label, h("select", { name }, choices));
}

export function checkbox(label, name, checked = false) {
  return h("label.check", h("input", { type: "checkbox", name, id: `field-${name}`, checked }), h("span", label));
}

/** A `details` whose content is built when it is first opened. */
export function disclosure(summary, build) {
  const details = h("details", h("summary", summary));
  details.addEventListener("toggle", () => details.append(h("div.disclosed", build())), { once: true });
  return details;
}
