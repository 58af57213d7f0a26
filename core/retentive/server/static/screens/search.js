// Searching messages and memories, and forgetting what is found.

import { MOST_ITEMS } from "../api.js";
import { h } from "../dom.js";
import { button, checkbox, form, input, select, submit } from "../parts/controls.js";
import { correctButton, forgetAll, forgetButton } from "../parts/edits.js";
import { idOf, kindOf, origin, score } from "../parts/hit.js";
import { paged, row, rows } from "../parts/list.js";
import { announce, clearNotice, notify } from "../parts/notice.js";
import { empty, heading, storedText } from "../parts/text.js";
import { go, linkTo } from "../place.js";
import { clip, count, KINDS, ROLES } from "../words.js";

const HITS_ON_A_PAGE = 20;
const FILTERS = ["kind", "role", "since", "until", "tag", "thread", "subject"];
const DERIVED_KINDS = ["tool_log", "toolbox", "summary"];

/** What is derived goes with its source, and what is shared is changed in the shared space. */
const isEditable = (hit, api) => (hit.role || !DERIVED_KINDS.includes(hit.kind)) && (!hit.shared || api.owner.shared);

export function search({ place, api }) {
  return [
    heading("Search", "Messages, facts and runs, by their words and their meaning."),
    searchForm(place),
    place.q && h("section", { "aria-label": "Results" }, results(place, api)),
  ];
}

function searchForm(place) {
  return form(
    "stack",
    (values) => go(linkTo("search", values)),
    h(
      "div.ask",
      input("Search for", "q", { type: "search", value: place.q, required: true, dir: "auto", "data-first": !place.q }),
      submit("Search"),
    ),
    h(
      "details",
      { open: FILTERS.some((each) => place[each]) },
      h("summary", "Filters"),
      h(
        "div.disclosed.stack",
        h(
          "div.fields",
          select("Kind", "kind", { "": "Any", ...KINDS }, place.kind),
          select("Said by", "role", { "": "Anyone", ...ROLES }, place.role),
          input("Tag", "tag", { value: place.tag }),
          input("Since", "since", { type: "date", value: place.since }),
          input("Until", "until", { type: "date", value: place.until }),
          input("Conversation", "thread", { value: place.thread }),
        ),
        checkbox("List everything on this subject, to look over and forget", "subject", Boolean(place.subject)),
      ),
    ),
  );
}

function results({ q, kind, role, tag, since, until, thread, subject }, api) {
  const asked = { query: q, kind: kind && [kind], role: role && [role], tags: tag && [tag], since, until, thread };
  const find = (route, page) => api.ask(route, { ...asked, scope: api.scope, ...page });

  async function forgetSubject() {
    notify("Finding everything on the subject, for you to look over…");
    const { items } = await find("matching", { limit: MOST_ITEMS });
    clearNotice();
    if (items.length) forgetAll(api, items);
    else notify("Nothing of this user's is on that subject.");
  }

  return paged({
    limit: HITS_ON_A_PAGE,
    fetch: async (page) => {
      const found = await find(subject ? "matching" : "search", page);
      announce(`${count(found.items.length, "result")} shown.`);
      return found;
    },
    show: (hits) => selectable(api, hits, button("Forget the subject", forgetSubject, "risky")),
    none: empty("Nothing was found.", "Try other words, or fewer filters."),
  });
}

function selectable(api, hits, ...moreActions) {
  const box = (label, onchange) => h("input", { type: "checkbox", "aria-label": label, onchange });
  const editable = hits.filter((hit) => isEditable(hit, api));
  const boxes = new Map(editable.map((hit) => [hit, box(`Select: ${clip(hit.text, 60)}`, showSelection)]));
  const selected = () => editable.filter((hit) => boxes.get(hit).checked);
  const forget = button("", () => forgetAll(api, selected()), "risky");
  const all = box(null, () => {
    for (const each of boxes.values()) each.checked = all.checked;
    showSelection();
  });

  function showSelection() {
    const { length } = selected();
    forget.textContent = length ? `Forget ${length} selected` : "Forget selected";
    forget.disabled = !length;
    all.checked = length > 0 && length === editable.length;
    all.indeterminate = length > 0 && !all.checked;
  }

  const result = (hit) =>
    row({
      key: idOf(hit),
      label: hit.text,
      body: h("div.selectable", boxes.get(hit), storedText(hit.text)),
      about: [score(hit.score), h("span", kindOf(hit)), origin(hit)],
      actions: boxes.has(hit) && [correctButton(api, hit), forgetButton(api, hit)],
    });

  showSelection();
  const toolbar = h("div.toolbar", h("label.check", all, "Select this page"), h("div.buttons", forget, moreActions));
  return [editable.length && toolbar, rows(hits, result)];
}
