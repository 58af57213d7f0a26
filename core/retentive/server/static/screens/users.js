// Choosing whose memory to look at.

import { fill, h } from "../dom.js";
import { input } from "../parts/controls.js";
import { paged } from "../parts/list.js";
import { announce } from "../parts/notice.js";
import { region } from "../parts/region.js";
import { empty, heading, name } from "../parts/text.js";
import { here, href, linkTo, linkWith, rewrite } from "../place.js";
import { count } from "../words.js";

const NAMES_ON_A_PAGE = 48; // fills the last line at two, three or four columns
const TYPING_MS = 150;
const firstLines = (tenant) => `from retentive import Memory

memory = Memory("./store", user="ada"${tenant ? `, tenant=${JSON.stringify(tenant)}` : ""})
memory.thread("monday").add({"role": "user", "content": "I am allergic to peanuts."})`;

export function users({ place, api, me }) {
  const tenant = place.tenant ?? me.key?.tenant;
  const listsTenants = me.role === "operator" && !tenant;
  const lists = h("div");
  let typing;

  function names(title, route, parameter, linkFor, none) {
    const fetch = async (page) => {
      const found = await api.get(route, { ...page, containing: here().q });
      if (here().q && route === "users") announce(`${count(found.items.length, "user")} shown.`);
      return found;
    };
    const link = (each) => h("li", h("a", { href: linkFor(each) }, h("bdi", each)));
    const show = (items) => [title && h("h2", title), h("ul.names", items.map(link))];
    return h("section", paged({ fetch, show, none, parameter, limit: NAMES_ON_A_PAGE }));
  }

  function showLists() {
    const none = here().q ? empty("No user has that in their name.") : region(noUsers);
    fill(
      lists,
      names(null, "users", "offset", (user) => linkTo("known", { user }), none),
      listsTenants && names("Tenants", "tenants", "tenants", (tenant) => href({ screen: "users", tenant })),
    );
  }

  async function noUsers() {
    const hasTenants = listsTenants && (await api.get("tenants", { limit: 1 })).items.length;
    return hasTenants ? empty("Every user is in a tenant.", "Choose one below.") : howToBegin(tenant);
  }

  function oninput({ target }) {
    rewrite(linkWith({ q: target.value.trim(), offset: 0, tenants: 0 }));
    clearTimeout(typing);
    typing = setTimeout(() => lists.isConnected && showLists(), TYPING_MS);
  }

  showLists();
  return [
    place.tenant && h("a.back", { href: "#/users" }, "All tenants"),
    heading(
      tenant ? ["Users of ", name(tenant)] : "Users",
      "Choose whose memory to look at.",
      h("a.button", { href: linkTo("facts", { shared: "true" }) }, "Shared space"),
    ),
    input("Find by name", "q", { type: "search", value: place.q, autocomplete: "off", oninput }),
    lists,
  ];
}

function howToBegin(tenant) {
  return h(
    "div.card.stack",
    h("h2", "Nothing is stored yet"),
    h("p", "Bring in a history that you have, such as an export from ChatGPT or Claude, or a coding agent's logs."),
    h("p", h("a.button.primary", { href: linkTo("data") }, "Import a file")),
    h("p", "Or store a first message from Python, in the store that this server was started with:"),
    h("pre.stored", firstLines(tenant)),
    h("p", "Other languages use the HTTP API, which ", h("a", { href: "openapi.json" }, "openapi.json"), " describes."),
  );
}
