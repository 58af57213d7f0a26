// The keys that the operator has given out.

import { call, path } from "../api.js";
import { h } from "../dom.js";
import { button, input } from "../parts/controls.js";
import { ask, changed, tell } from "../parts/dialog.js";
import { paged, row, rows } from "../parts/list.js";
import { refresh } from "../parts/region.js";
import { date, empty, heading, name } from "../parts/text.js";
import { count } from "../words.js";

export function keys({ place, api }) {
  const make = button("Make a key", () => create(place.tenant), "primary");
  return [
    heading("Keys", "Each reaches one user or one tenant, here and in the API.", make),
    paged({
      fetch: (page) => api.get("keys", page),
      show: (items) => rows(items, entry),
      none: empty("There is only the operator's key.", "Make one for each user or tenant that needs its own."),
    }),
  ];
}

function reach({ user, tenant }) {
  return [user ? ["the user ", name(user)] : "every user", tenant && [" of ", name(tenant)]];
}

function entry(key) {
  return row({
    key: key.id,
    label: key.name ?? key.id,
    body: h("div", key.name && [h("strong", name(key.name)), ", for "], !key.name && "For ", reach(key)),
    about: [date(key.created), h("code", key.id), h("span", `${count(key.requests_per_minute, "request")} a minute`)],
    actions: button("Revoke", () => revoke(key), "risky"),
  });
}

function create(tenant) {
  const filledIn = (values) => Object.entries(values).filter(([, value]) => value.trim());
  ask({
    title: "Make a key",
    body: [
      h("div.fields", input("User", "user"), input("Tenant", "tenant", { value: tenant })),
      h("p.hint", "Name one or both. With no user, the key reaches the whole tenant."),
      input("What it is for", "name"),
    ],
    confirm: "Make it",
    work: (values) => call("POST", "keys", { json: Object.fromEntries(filledIn(values)) }),
    done: ({ secret }) => {
      refresh();
      const onfocus = ({ target }) => target.select();
      const field = input("Key", "secret", { value: secret, readonly: true, onfocus });
      tell("Copy the key now", field, h("p.hint", "It is shown only this once."));
    },
  });
}

function revoke(key) {
  ask({
    title: "Revoke this key?",
    body: h("p", "Whatever uses it to reach ", reach(key), " is refused from now on. This cannot be undone."),
    confirm: "Revoke",
    destructive: true,
    work: () => call("DELETE", path`keys/${key.id}`),
    done: () => changed("Revoked."),
  });
}
