import { h } from "../dom.js";
import { paged, row, rows } from "../parts/list.js";
import { empty, heading, name, time } from "../parts/text.js";
import { linkTo } from "../place.js";
import { clip, count } from "../words.js";

export const titleOf = ({ title, opening, thread }) => h("bdi", clip(title || opening || thread, 120));

export function conversations({ place, api }) {
  const note = place.project ? "" : " One that is kept to a project is listed when you choose that project.";
  return [
    heading("Conversations", `The last written first.${note}`),
    paged({
      limit: 15, // the server opens each one to outline it
      fetch: (page) => api.get("threads", page),
      show: (overviews) => rows(overviews, entry),
      none: empty("There is no conversation yet.", h("a", { href: linkTo("data") }, "Import a history")),
    }),
  ];
}

function entry(overview) {
  const { thread, last, messages } = overview;
  return row({
    key: thread,
    body: h("a.title", { href: linkTo("conversation", { thread }) }, titleOf(overview)),
    about: [last && time(last), h("span", count(messages, "message")), h("code", name(thread))],
  });
}
