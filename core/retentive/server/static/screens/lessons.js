// What went wrong with tools, and what got past it.

import { h } from "../dom.js";
import { paged, row, rows } from "../parts/list.js";
import { region } from "../parts/region.js";
import { badge, empty, heading, name, storedCode, storedText } from "../parts/text.js";
import { linkTo } from "../place.js";
import { count, number } from "../words.js";

export function lessons({ place, api }) {
  const { tool } = place;
  return [
    heading("Lessons", "How tools failed and what got past it, the most frequent first."),
    tool && h("p.hint", "Only those of ", name(tool), ". ", h("a", { href: linkTo("lessons") }, "Show all")),
    paged({
      limit: 20,
      fetch: (page) => api.get("lessons", { ...page, tool }),
      show: (items) => rows(items, lesson),
      none: empty("There is no lesson yet.", "One is learned when a tool fails in a run."),
    }),
    h("section", region(() => toolTable(api))),
  ];
}

function lesson({ tool, command, example, count: failures, recovered, worked_next: fix, changed }) {
  return row({
    body: h(
      "div.stack",
      h("div", h("strong", name(tool)), " ", command && h("code", name(command))),
      storedCode(example),
      fix && h("div.fix", storedText(fix.replace(/^it /, "It "))),
    ),
    about: [
      h("span", `Failed ${count(failures, "time")}`),
      recovered ? badge(`Got past ${count(recovered, "time")}`, "good") : badge("No fix was seen", "warn"),
      changed.length && h("span", "by changing ", name(changed.join(", "))),
    ],
  });
}

async function toolTable(api) {
  const tools = Object.entries(await api.get("tool-stats"));
  const line = ([tool, { calls, failures, mean_duration: mean }]) =>
    h(
      "tr",
      h("th", { scope: "row" }, failures ? h("a", { href: linkTo("lessons", { tool }) }, name(tool)) : name(tool)),
      [number(calls), number(failures), mean === null ? "–" : `${mean.toFixed(2)} s`].map((cell) => h("td", cell)),
    );
  const titles = ["Tool", "Calls", "Failures", "Mean time"].map((title) => h("th", { scope: "col" }, title));
  return tools.length && [h("h2", "Tools"), h("table", h("thead", h("tr", titles)), h("tbody", tools.map(line)))];
}
