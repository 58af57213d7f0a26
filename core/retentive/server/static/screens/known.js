// What a user has told of themselves, and where each line came from.

import { MOST_ITEMS, path } from "../api.js";
import { h } from "../dom.js";
import { button, disclosure } from "../parts/controls.js";
import { changed } from "../parts/dialog.js";
import { correctButton, forgetButton } from "../parts/edits.js";
import { origin, sourceLink } from "../parts/hit.js";
import { paged, row, rows } from "../parts/list.js";
import { region } from "../parts/region.js";
import { badge, date, empty, heading, storedText } from "../parts/text.js";
import { linkTo } from "../place.js";
import { count, moment } from "../words.js";

export function known({ place, api }) {
  const { disowned, until } = place;
  const tab = (label, values, isCurrent) =>
    h("a", { href: linkTo("known", values), "aria-current": isCurrent && "true" }, label);
  const tabs = [tab("Told", {}, !disowned), tab("Disowned", { disowned: 1 }, disowned)];
  const list = paged({
    fetch: (page) => api.get("statements", { ...page, disowned, until, scope: api.scope }),
    show: (hits) => rows(hits, (hit) => statement(api, hit, hits, disowned)),
    none: disowned
      ? empty("Nothing is disowned.", "A line that is not about the user can be set aside here. Its message stays.")
      : empty("Nothing is known yet.", "What a user says of themselves in a conversation will appear here."),
  });
  return [
    heading("What is known", "In the user's own words, newest first."),
    h(
      "div.beside",
      h("aside.card", h("h2", "Profile"), region(() => profile(api))),
      h(
        "section",
        { "aria-label": "Statements" },
        h("nav.tabs", { "aria-label": "Lists" }, tabs),
        Date.parse(until) &&
          h("p.hint", `Said up to ${moment(until)}. `, h("a", { href: linkTo("known") }, "Show the newest")),
        list,
      ),
    ),
  ];
}

async function profile(api) {
  const { items, tokens } = await api.get("profile");
  if (!items.length) return h("p.hint", "It is empty. Pin a line, and every request is given it.");
  const line = (hit) => {
    const inList = linkTo("known", { until: new Date(Date.parse(hit.at) + 1).toISOString() });
    const link = hit.statement && !hit.shared ? inList : sourceLink(hit);
    return h("li", storedText(hit.text), h("a", { href: link, title: "Go to this line" }, date(hit.at)));
  };
  return [h("p.hint", `Given with every request, in ${count(tokens, "token")}.`), h("ul.profile", items.map(line))];
}

function statement(api, hit, page, isDisowned) {
  const choose = (choice) => api.write("PATCH", path`statements/${hit.statement}`, choice);
  const pin = async () => {
    await choose({ pinned: !hit.pinned });
    // The pin may be on the whole fact, and not on this line of it.
    if (hit.pinned && !hit.role) await api.write("PATCH", path`memories/${hit.ref}`, { pinned: false });
    await changed(hit.pinned ? "Unpinned." : "Pinned to the profile.");
  };
  const restore = async () => {
    await choose({ disowned: false });
    await changed("Restored.");
  };
  const disown = async () => {
    await choose({ disowned: true });
    await changed("Set aside as not about the user.", button("Undo", restore));
  };
  return row({
    key: hit.statement,
    label: hit.text,
    body: [storedText(hit.text), hit.withdrawn_by.length && withdrawal(api, hit.withdrawn_by, page)],
    about: [origin(hit), hit.pinned ? badge("Pinned", "good") : hit.in_profile && badge("In profile", "good")],
    actions: [
      isDisowned ? button("Restore", restore) : button(hit.pinned ? "Unpin" : "Pin", pin),
      correctButton(api, hit),
      !isDisowned && button("Disown", disown),
      forgetButton(api, hit),
    ],
  });
}

function withdrawal(api, ids, page) {
  const quote = (hit) => [storedText(hit.text), h("div.about", origin(hit))];
  const among = (hits) => hits.filter((hit) => ids.includes(hit.statement));
  const label = "May have been taken back by";
  if (among(page).length === ids.length) return h("div.withdrawal", h("small", label), among(page).map(quote));

  // No route reads one statement, so the list is searched, and only when the reader asks.
  async function findLater() {
    const found = [];
    for (let offset = 0; offset !== null && found.length < ids.length; ) {
      const { items, next_offset } = await api.get("statements", { limit: MOST_ITEMS, offset, scope: api.scope });
      found.push(...among(items));
      offset = next_offset;
    }
    return found.length ? found.map(quote) : h("p.hint", "It is disowned, or kept to another project.");
  }
  return h("div.withdrawal", disclosure(`${label} a later line`, () => region(findLater)));
}
