// The whole of anything that has an id and is not in a conversation: a fact, a file's passage, a summary or a run.

import { path } from "../api.js";
import { h } from "../dom.js";
import { kindOf } from "../parts/hit.js";
import { offsetIn, pager } from "../parts/list.js";
import { region } from "../parts/region.js";
import { badge, heading, name, time } from "../parts/text.js";
import { linkTo, linkWith } from "../place.js";
import { count, number } from "../words.js";

export function item({ place, api }) {
  return [heading("Source", h("code", name(place.id ?? ""))), region(() => whole(api, place))];
}

async function whole(api, { id, offset: wanted }) {
  const { item, text, offset, next_offset: next, length } = await api.get(path`items/${id}`, {
    offset: offsetIn(wanted),
  });
  const link = (label, to) => h("a.button", { href: linkWith({ offset: to }) }, label);
  const { title, thread, shared, source } = item;
  const about = [
    h("strong", kindOf(item)),
    time(item.at),
    source && h("span", "from ", name(source)),
    thread && !shared && h("a", { href: linkTo("conversation", { thread }) }, "in ", name(thread)),
    shared && badge("Shared"),
  ];
  return [
    h("div.card.stack", title && h("h2", name(title)), h("div.about", about), h("div.stored", { dir: "auto" }, text)),
    pager(
      offset > 0 && link("Start", 0),
      `${number(offset + 1)} to ${number(next ?? length)} of ${count(length, "character")}`,
      next !== null && link("Next", next),
    ),
  ];
}
