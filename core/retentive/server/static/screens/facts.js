// Memories that were saved on purpose, by a person, a program or a model.

import { path } from "../api.js";
import { h } from "../dom.js";
import { button, checkbox, disclosure, input, select } from "../parts/controls.js";
import { ask, changed } from "../parts/dialog.js";
import { forgetButton, textField } from "../parts/edits.js";
import { paged, row, rows } from "../parts/list.js";
import { badge, date, empty, heading, name, storedText, time } from "../parts/text.js";
import { capital, CATEGORIES, count, day, KINDS } from "../words.js";

export function facts({ place, api }) {
  const about = place.shared ? "Every user's agent can recall these." : "What was saved on purpose, newest first.";
  return [
    heading("Saved facts", about, button("Add a fact", () => edit(api), "primary")),
    paged({
      fetch: (page) => api.get("memories", { ...page, scope: api.scope }),
      show: (records) => rows(records, (record) => fact(api, record)),
      none: empty("No fact is saved.", "Add one here, call ", h("code", "remember"), ", or give a model the tools."),
    }),
  ];
}

function fact(api, record) {
  const { id, text, pinned, version } = record;
  const title = record.title ?? record.name;
  const pin = async () => {
    await api.write("PATCH", path`memories/${id}`, { pinned: !pinned });
    await changed(pinned ? "Unpinned." : "Pinned. Every request is given it.");
  };
  return row({
    key: id,
    label: text,
    body: [title && h("strong", name(title)), storedText(text)],
    about: [
      date(record.at),
      h("span", record.kind === "knowledge_base" ? capital(record.category) : KINDS[record.kind]),
      record.source && h("span", "from ", name(record.source)),
      record.key && record.kind !== "file" && h("code", name(record.key)),
      pinned && badge("Pinned", "good"),
      record.project && badge(["Project ", name(record.project)]),
      record.tier !== "durable" && badge(capital(record.tier)),
      record.expires && badge(`Expires ${day(record.expires)}`, "warn"),
      record.tags.map((tag) => badge(name(tag))),
      version > 1 && disclosure(count(version, "version"), () => versions(api, id)),
    ],
    actions: [
      button(pinned ? "Unpin" : "Pin", pin),
      button("Correct", () => edit(api, record)),
      forgetButton(api, { ref: id, text }),
    ],
  });
}

/** Oldest first, with a button for the rest: a page in the URL would close the disclosure that holds them. */
function versions(api, id) {
  const list = h("ol.quotes");
  const entry = ({ text, version, at }) => h("li", storedText(text), h("small", `Version ${version}, `, time(at)));
  let offset = 0;
  const more = button("Show more versions", async () => {
    const page = await api.get(path`memories/${id}/versions`, { offset });
    list.append(...page.items.map(entry));
    offset = page.next_offset;
    more.hidden = offset === null;
  });
  more.click();
  return [list, more];
}

/** Adds a fact, or stores a new version of `record`. */
function edit(api, record) {
  const categories = Object.fromEntries(CATEGORIES.map((each) => [each, capital(each)]));
  function save({ text, category, tags, pinned }) {
    const details = { text, category, tags: tags.split(",").map((tag) => tag.trim()).filter(Boolean) };
    if (record) return api.write("PATCH", path`memories/${record.id}`, details);
    return api.write("POST", "memories", { ...details, pinned: Boolean(pinned) });
  }
  ask({
    title: record ? "Correct this fact" : "Add a fact",
    body: [
      textField(record?.text),
      h(
        "div.fields",
        select("Category", "category", categories, record?.category),
        input("Tags, with commas between", "tags", { value: record?.tags.join(", ") }),
      ),
      !record && checkbox("Pin it, so that every request is given it", "pinned"),
    ],
    confirm: "Save",
    work: save,
    done: () => changed("Saved."),
  });
}
