// Correcting and forgetting, wherever a statement, a message or a memory is shown.

import { path } from "../api.js";
import { h } from "../dom.js";
import { count } from "../words.js";
import { button, checkbox, disclosure, field } from "./controls.js";
import { ask, changed } from "./dialog.js";
import { idOf } from "./hit.js";
import { region } from "./region.js";
import { storedText } from "./text.js";

const REPEATS_SHOWN = 20;
const MOST_TOKENS = 10_000_000;
const FOR_GOOD = "Summaries, runs and recalled blocks that hold it go too. This cannot be undone.";

const quotes = (hits) => h("ul.quotes", hits.map((hit) => h("li", storedText(hit.text))));
const isPassage = (hit) => hit.partial && !hit.statement;

export const textField = (text = "") =>
  field("Text", h("textarea", { name: "text", required: true, rows: 4, dir: "auto" }, text));

export function correctButton(api, hit) {
  return button("Correct", async () => {
    // The new text replaces all of the old, so starting from a passage would lose the rest.
    const { text } = isPassage(hit) ? await api.get(path`items/${hit.ref}`, { max_tokens: MOST_TOKENS }) : hit;
    ask({
      title: "Correct this",
      body: [textField(text), hit.statement && h("p.hint", "Only this sentence changes, where it was said.")],
      confirm: "Save",
      work: (values) => api.write("PATCH", path`memories/${idOf(hit)}`, values),
      done: () => changed("Corrected."),
    });
  });
}

export function forgetButton(api, hit, done = () => changed("Forgotten.")) {
  const open = () =>
    ask({
      title: "Forget this?",
      body: [
        quotes([hit]),
        isPassage(hit) && h("p", "That is one passage. The whole text will be forgotten."),
        h("p.hint", FOR_GOOD),
        checkbox("Also forget the replies that repeat it", "repeats"),
        // Only when asked: finding them reads all of the user's messages.
        disclosure("See those replies", () => region(() => repeatsOf(api, hit))),
      ],
      confirm: "Forget",
      destructive: true,
      work: ({ repeats }) => api.write("POST", "forget", { ids: [idOf(hit)], repeats: Boolean(repeats) }),
      done,
    });
  return button("Forget", open, "risky");
}

export function forgetAll(api, hits) {
  const these = count(hits.length, "item");
  ask({
    title: `Forget ${these}?`,
    body: [
      quotes(hits),
      hits.some(isPassage) && h("p", "Where a passage is shown, the whole text will be forgotten."),
      h("p.hint", FOR_GOOD),
      checkbox("Also forget the replies that repeat any of it", "repeats"),
    ],
    confirm: "Forget",
    destructive: true,
    work: ({ repeats }) => api.write("POST", "forget", { ids: hits.map(idOf), repeats: Boolean(repeats) }),
    done: () => changed(`Forgot ${these}.`),
  });
}

async function repeatsOf(api, hit) {
  const { items, next_offset } = await api.get(path`memories/${idOf(hit)}/repeats`, { limit: REPEATS_SHOWN });
  if (!items.length) return h("p.hint", "No reply repeats it.");
  return [quotes(items), next_offset !== null && h("p.hint", "There are more, which would go too.")];
}
