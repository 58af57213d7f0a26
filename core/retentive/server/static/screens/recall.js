// Trying a request, to see what would be recalled for it.

import { h } from "../dom.js";
import { form, input, submit } from "../parts/controls.js";
import { announce } from "../parts/notice.js";
import { recalled, sizeOf } from "../parts/recalled.js";
import { region } from "../parts/region.js";
import { heading } from "../parts/text.js";
import { go, linkTo } from "../place.js";

const USUAL_BUDGET = 4000;

export function recall({ place, api }) {
  const { q } = place;
  const budget = Number.parseInt(place.budget) || USUAL_BUDGET;

  async function outcome() {
    const context = await api.ask("context", { query: q, max_tokens: budget });
    announce(`Recalled ${sizeOf(context)}.`);
    const about = `${sizeOf(context)}. A score is how likely the request is to need that line.`;
    return [h("p.hint", about), recalled(context)];
  }

  return [
    heading("Recall", "Type a request to see what an agent would be given for it. Nothing is stored."),
    form(
      "ask",
      (values) => go(linkTo("recall", values)),
      input("Request", "q", { type: "search", value: q, required: true, dir: "auto", "data-first": !q }),
      input("Tokens", "budget", { type: "number", value: budget, min: 1, max: 10_000_000 }),
      submit("Recall"),
    ),
    q && region(outcome),
  ];
}
