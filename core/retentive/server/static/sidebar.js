// Whose memory is shown, and the way to each screen.

import { apiFor, MOST_ITEMS } from "./api.js";
import { fill, h } from "./dom.js";
import { button } from "./parts/controls.js";
import { go, here, href, isOneMemory, linkTo } from "./place.js";

const OF_A_MEMORY = {
  known: "Known",
  facts: "Saved facts",
  search: "Search",
  conversations: "Conversations",
  recall: "Recall",
  lessons: "Lessons",
  runs: "Runs",
  data: "Data",
};
const PART_OF = { conversation: "conversations", item: "search" };

const sidebar = document.querySelector("#sidebar");
const sectionOf = (screen) => PART_OF[screen] ?? screen;
let shownFor = null;

export function showSidebar(place, me) {
  // It is rebuilt only for another owner, so that the project picker keeps the focus.
  const owner = JSON.stringify([me.key?.id, place.tenant, place.user, place.shared]);
  if (owner !== shownFor || !sidebar.hasChildNodes()) {
    shownFor = owner;
    fill(
      sidebar,
      h("a.brand", { href: "#/" }, h("img", { src: "static/icon.svg", alt: "" }), "Retentive"),
      isOneMemory(place) && h("div.whose", ownerOf(place, me), projectPicker(place)),
      h("nav", { "aria-label": "Screens" }),
      button("Sign out", () => dispatchEvent(new Event("sign-out")), "sign-out"),
    );
  }
  const picker = sidebar.querySelector("select");
  if (picker) picker.value = place.project ?? "";
  const ofTheStore = { users: "Users", data: "Data", ...(me.role === "operator" && { keys: "Keys" }) };
  const links = Object.entries(isOneMemory(place) ? OF_A_MEMORY : ofTheStore).map(([screen, label]) =>
    h("a", { href: linkTo(screen), "aria-current": screen === sectionOf(place.screen) && "page" }, label),
  );
  fill(sidebar.querySelector("nav"), links);
}

function ownerOf(place, me) {
  const tenant = place.tenant ?? me.key?.tenant;
  return h(
    "div.owner",
    h("div", h("strong", h("bdi", place.user ?? "Shared space")), tenant && h("small", "in ", h("bdi", tenant))),
    me.role !== "user" && h("a", { href: href({ screen: "users", tenant: place.tenant }) }, "All users"),
  );
}

/** It stays hidden unless there is a project to pick. */
function projectPicker(place) {
  const select = h("select", {
    id: "project",
    onchange: () => go(linkTo(sectionOf(here().screen), { project: select.value })),
  });
  const picker = h("div.field", { hidden: true }, h("label", { for: "project" }, "Project"), select);
  const offer = ({ items }) => {
    const { project } = here();
    const names = [...new Set([...items, project])].filter(Boolean);
    fill(select, new Option("None chosen", ""), names.map((name) => new Option(name, name)));
    select.value = project ?? "";
    picker.hidden = !names.length;
  };
  apiFor({ ...place, project: null })
    .get("projects", { limit: MOST_ITEMS })
    .then(offer, () => offer({ items: [] })); // the screen itself reports a failing store
  return picker;
}
