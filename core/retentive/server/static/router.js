// Shows the screen that the URL names, and looks after the focus and the scroll position on the way.

import { apiFor } from "./api.js";
import { fill } from "./dom.js";
import { closeDialogs } from "./parts/dialog.js";
import { clearNotice } from "./parts/notice.js";
import { loaded } from "./parts/region.js";
import { here, href, isOneMemory, rewrite } from "./place.js";
import { conversation } from "./screens/conversation.js";
import { conversations } from "./screens/conversations.js";
import { data } from "./screens/data.js";
import { facts } from "./screens/facts.js";
import { item } from "./screens/item.js";
import { keys } from "./screens/keys.js";
import { known } from "./screens/known.js";
import { lessons } from "./screens/lessons.js";
import { recall } from "./screens/recall.js";
import { runs } from "./screens/runs.js";
import { search } from "./screens/search.js";
import { users } from "./screens/users.js";
import { showSidebar } from "./sidebar.js";

// A screen takes `{ place, api, me }` and returns its nodes at once. What must be fetched goes in a `region`.
const OF_A_MEMORY = { known, facts, search, conversations, conversation, item, recall, lessons, runs, data };
const OF_THE_STORE = { users, data, keys };

const main = document.querySelector("main");
const scrolledTo = new Map();
let shown = null;

history.scrollRestoration = "manual"; // the browser would try before the lists have arrived

export async function showScreen(me) {
  const place = withinReach(here(), me);
  const { screen } = place;
  const focused = screen === shown?.screen && document.activeElement.id;
  leaveScreen();
  if (!history.state) history.replaceState(Math.random(), ""); // names this step of the history
  rewrite(href(place));
  const visit = (shown = { screen, step: history.state, reads: new AbortController() });

  showSidebar(place, me);
  const build = OF_A_MEMORY[screen] ?? OF_THE_STORE[screen];
  const heading = fill(main, build({ place, me, api: apiFor(place, visit.reads.signal) })).querySelector("h1");
  document.title = `${heading.textContent} · Retentive`;
  scrollTo(0, 0);
  const first = (focused && document.getElementById(focused)) || main.querySelector("[data-first]") || heading;
  first.focus({ preventScroll: true });
  if (first.type === "search") first.setSelectionRange(first.value.length, first.value.length);

  await loaded();
  if (visit !== shown) return;
  const source = main.querySelector(".source");
  source?.focus({ preventScroll: true });
  if (scrolledTo.has(visit.step)) scrollTo(0, scrolledTo.get(visit.step));
  else source?.scrollIntoView({ block: source.offsetHeight < innerHeight ? "center" : "start" });
}

export function leaveScreen() {
  if (shown) scrolledTo.set(shown.step, scrollY);
  shown?.reads.abort();
  shown = null;
  closeDialogs();
  clearNotice();
}

/** Returns the nearest place that exists and that the key can reach. */
function withinReach(wanted, { role, key }) {
  const place = { ...wanted };
  if (role !== "operator") delete place.tenant;
  if (role === "user" && (place.user !== key.user || place.shared)) return { screen: "known", user: key.user };
  const screens = isOneMemory(place) ? OF_A_MEMORY : OF_THE_STORE;
  if (Object.hasOwn(screens, place.screen) && (place.screen !== "keys" || role === "operator")) return place;
  return { ...place, screen: isOneMemory(place) ? "known" : "users" };
}
