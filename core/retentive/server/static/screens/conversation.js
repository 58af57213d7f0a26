// One conversation: its messages, what each request was given, its folds and its tool calls.

import { path } from "../api.js";
import { h } from "../dom.js";
import { button, disclosure } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { correctButton, forgetButton } from "../parts/edits.js";
import { footer, offsetIn, PAGE_ITEMS, pager } from "../parts/list.js";
import { recalled, sizeOf } from "../parts/recalled.js";
import { region } from "../parts/region.js";
import { badge, empty, heading, name, storedCode, storedText, time } from "../parts/text.js";
import { statusBadge, toolCall } from "../parts/tool-call.js";
import { linkTo } from "../place.js";
import { count, number, ROLES } from "../words.js";
import { titleOf } from "./conversations.js";
import { afterErasing } from "./data.js";

export function conversation({ place, api }) {
  const { thread = "" } = place;
  return [
    h("a.back", { href: linkTo("conversations") }, "Conversations"),
    heading(
      "Conversation",
      h("code", name(thread)),
      h(
        "div.buttons",
        h("a.button", { href: linkTo("search", { thread }) }, "Search it"),
        h("a.button", { href: linkTo("runs", { thread }) }, "Its runs"),
        button("Erase", () => erase(api, thread), "risky"),
      ),
    ),
    region(() => transcript(api, place)),
  ];
}

async function transcript(api, { thread, around, offset }) {
  const [overview, { items, next_offset: next }] = await Promise.all([
    api.get(path`threads/${thread}/overview`),
    api.get(path`threads/${thread}/messages`, { limit: PAGE_ITEMS, offset: offsetIn(offset), around }),
  ]);
  const link = (label, to) => h("a.button", { href: linkTo("conversation", { thread, offset: to }) }, label);
  if (!items.length) return empty("There is no message here.", link("Back to the start", 0));
  const start = items[0].position;
  const pages = (label) =>
    pager(
      start > 0 && [link("First", 0), link("Earlier", Math.max(start - PAGE_ITEMS, 0))],
      `${number(start + 1)} to ${number(start + items.length)}`,
      next !== null && [link("Later", next), link("Last", Math.max(overview.messages - PAGE_ITEMS, next))],
      label,
    );
  const show = (entries) => {
    const messages = h("ol.messages", entries.map((entry) => message(api, entry, entry.ref === around)));
    return entries[0].summary ? fold(api, thread, entries[0].summary, messages) : messages;
  };
  return [
    h("h2", titleOf(overview), " ", h("small", count(overview.messages, "message"))),
    pages("Pages, above"),
    byFold(items).map(show),
    pages("Pages, below"),
  ];
}

/** Splits a page into runs of messages that are in the same summary, or in none. */
function byFold(entries) {
  const runs = [];
  for (const entry of entries) {
    if (runs.at(-1)?.[0].summary === entry.summary) runs.at(-1).push(entry);
    else runs.push([entry]);
  }
  return runs;
}

function fold(api, thread, id, messages) {
  // `items/{id}` would give the originals, which are on the page already.
  const summary = async () => {
    for (let offset = 0; offset !== null; ) {
      const page = await api.get(path`threads/${thread}/summaries`, { offset, limit: 200 });
      const found = page.items.find((each) => each.id === id);
      if (found) return [storedText(found.text), h("p.hint", `For ${count(found.message_count, "message")} in all.`)];
      offset = page.next_offset;
    }
    return h("p.hint", "That summary has since been replaced.");
  };
  return h("div.fold", disclosure("Folded: the model now sees a summary of these", () => region(summary)), messages);
}

function message(api, { ref, message, forgotten, recalled: given }, isSource) {
  const { role, text, reasoning } = message;
  const about = [
    h("strong", ROLES[role]),
    message.name && name(message.name),
    message.at && time(message.at),
    statusBadge(message.status),
    message.media && badge(count(message.media, "attachment")),
  ];
  const actions = !forgotten && [text && correctButton(api, { ref, text }), forgetButton(api, { ref, text })];
  const content = [
    reasoning && disclosure("Reasoning", () => storedText(reasoning)),
    text && (role === "tool" ? storedCode(text) : storedText(text)),
    [...message.server_calls, ...message.tool_calls].map(toolCall),
    given && disclosure(`Given ${sizeOf(given)}`, () => recalled(given)),
  ];
  return h(
    `li.message.${role}${isSource ? ".source" : ""}`,
    { "data-key": ref, tabindex: -1 },
    footer(about, actions, text || ROLES[role]),
    forgotten ? h("p.hint", "This message was forgotten.") : content,
  );
}

function erase(api, thread) {
  const list = linkTo("conversations");
  ask({
    title: "Erase this conversation?",
    body: h("p", h("code", name(thread)), " goes, with its summaries and runs. This cannot be undone."),
    confirm: "Erase",
    destructive: true,
    work: () => api.write("DELETE", path`threads/${thread}`),
    done: (erased) => afterErasing(erased, list),
  });
}
