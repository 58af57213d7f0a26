// What search and recall return, and where it came from.

import { h } from "../dom.js";
import { linkTo } from "../place.js";
import { clip, KINDS, ROLES } from "../words.js";
import { badge, date, name } from "./text.js";

/** A hit that quotes a statement stands for that sentence alone. */
export const idOf = (hit) => hit.statement ?? hit.ref;

export const kindOf = (hit) => (hit.kind === "conversational" && ROLES[hit.role]) || KINDS[hit.kind] || hit.kind;

const isInConversation = (hit) => hit.role && hit.thread && !hit.shared;

export function sourceLink(hit) {
  const { thread, ref } = hit;
  return isInConversation(hit) ? linkTo("conversation", { thread, around: ref }) : linkTo("item", { id: ref });
}

export function origin(hit) {
  const place = [hit.title ?? hit.source, hit.section].filter(Boolean).join(", ");
  const label = isInConversation(hit) ? ["in ", h("bdi", clip(hit.thread, 24))] : place ? name(place) : "Source";
  return [
    date(hit.at),
    h("a", { href: sourceLink(hit), title: "See where this came from" }, label),
    hit.project && badge(["Project ", name(hit.project)]),
    hit.shared && badge("Shared"),
    hit.tags.map((tag) => badge(name(tag))),
  ];
}

export function score(value) {
  return h("span.score", h("meter", { value, "aria-label": "Score" }), value.toFixed(2));
}
