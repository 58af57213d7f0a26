import { call, key } from "../api.js";
import { h } from "../dom.js";
import { form, input, submit } from "../parts/controls.js";

/** The form for a key. `reason` says why the reader is back here. */
export function signIn(reason, onSignedIn) {
  async function tryKey(values) {
    const secret = values.key.trim();
    if (!/^[ -~]+$/.test(secret)) throw new Error("That is not a key. Check that it was copied whole.");
    await call("GET", "me", { secret });
    key.set(secret);
    await onSignedIn();
  }

  const field = input("Key", "key", { type: "password", required: true, autocomplete: "off" });
  return h(
    "div.sign-in.stack",
    h("img", { src: "static/icon.svg", alt: "" }),
    h("h1", { tabindex: -1 }, "Sign in to Retentive"),
    reason && h("p.banner", { role: "alert" }, reason),
    form("stack", tryKey, field, submit("Sign in")),
    h("p.hint", h("code", "retentive serve"), " says where the operator's key is. A key is kept until the tab closes."),
  );
}
