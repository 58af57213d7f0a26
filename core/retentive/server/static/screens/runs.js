// What agents did, step by step.

import { path } from "../api.js";
import { h } from "../dom.js";
import { button, disclosure } from "../parts/controls.js";
import { changed } from "../parts/dialog.js";
import { paged, row, rows } from "../parts/list.js";
import { region } from "../parts/region.js";
import { badge, empty, heading, name, storedText, time } from "../parts/text.js";
import { toolCall } from "../parts/tool-call.js";
import { linkTo } from "../place.js";
import { capital, clip, tally } from "../words.js";

export function runs({ place, api }) {
  const { thread } = place;
  return [
    heading("Runs", "What agents did, newest first. A grade tells later runs whether to follow this one."),
    thread && h("p.hint", "Only those in ", name(thread), ". ", h("a", { href: linkTo("runs") }, "Show all")),
    paged({
      limit: 10, // the server still reads each one's results
      fetch: (page) => api.get("traces", { ...page, thread, results: "false" }),
      show: (traces) => rows(traces, (trace) => run(api, trace)),
      none: empty("No run is recorded.", "One is kept for each turn that an agent takes."),
    }),
  ];
}

function run(api, { id, task, at, status, success, thread, steps, outcome }) {
  const calls = steps.flatMap((each) => each.tool_calls);
  const failures = calls.filter((call) => call.status === "error").length;
  const summary = tally([steps.length, "step"], [calls.length, "tool call"], [failures, "failure"]) || "Outcome";
  const details = () => [
    region(async () => h("ol.steps", (await api.get(path`traces/${id}`)).steps.map(step))),
    outcome && [h("p.hint", "Outcome"), storedText(outcome)],
  ];
  const grade = (label, value) =>
    button(success === value ? "Remove the grade" : label, async () => {
      await api.write("PATCH", path`traces/${id}`, { success: success === value ? null : value, outcome });
      await changed(success === value ? "The grade is removed." : "Graded.");
    });
  return row({
    key: id,
    label: task,
    body: [storedText(task), (steps.length || outcome) && disclosure(summary, details)],
    about: [
      time(at),
      thread && h("a", { href: linkTo("conversation", { thread }) }, "in ", name(clip(thread, 24))),
      status !== "completed" && badge(capital(status), status === "failed" ? "bad" : "warn"),
      success !== null && (success ? badge("Success", "good") : badge("Failure", "bad")),
    ],
    actions: [grade("It worked", true), grade("It failed", false)],
  });
}

function step({ thought, action, observation, tool_calls: calls }) {
  const said = [thought, !calls.length && action].filter(Boolean);
  return h("li", said.map(storedText), calls.map(toolCall), observation && storedText(observation));
}
