// What a request is given, and what it nearly was.

import { h } from "../dom.js";
import { capital, count, number } from "../words.js";
import { disclosure } from "./controls.js";
import { kindOf, origin, score } from "./hit.js";
import { PAGE_ITEMS, row, rows } from "./list.js";
import { badge, empty, storedCode, storedText } from "./text.js";

export function sizeOf({ items, tokens, max_tokens: budget }) {
  const cost = budget ? `${number(tokens)} of ${count(budget, "token")}` : count(tokens, "token");
  return `${count(items.length, "line")}, ${cost}`;
}

export function recalled({ items, dropped, text }) {
  const nearest = dropped.toSorted((a, b) => b.score - a.score).slice(0, PAGE_ITEMS);
  const others = dropped.length - nearest.length;
  return [
    h(
      "section",
      { "aria-label": "Recalled" },
      h("h2", "Recalled"),
      items.length ? rows(items, (hit) => line(hit, "good")) : empty("Nothing is recalled for this."),
      text && disclosure("As the model sees it", () => h("pre.stored", text)),
    ),
    nearest.length &&
      h(
        "section",
        { "aria-label": "Left out" },
        h("h2", "Left out"),
        rows(nearest, line),
        others && h("p.hint", `And ${number(others)} more that scored lower.`),
      ),
  ];
}

function line(hit, tone) {
  const signals = Object.entries(hit.why).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const table = signals.map(([signal, weight]) => `${weight.toFixed(2).padStart(7)}  ${signal.replaceAll("_", " ")}`);
  return row({
    body: storedText(hit.text),
    about: [
      score(hit.score),
      hit.reason && badge(capital(hit.reason), tone),
      h("span", kindOf(hit)),
      origin(hit),
      signals.length && disclosure("Signals", () => storedCode(table.join("\n"))),
    ],
  });
}
