// One call of a tool, in a conversation or a run.

import { h } from "../dom.js";
import { capital, clip } from "../words.js";
import { disclosure } from "./controls.js";
import { badge, name, storedCode } from "./text.js";

export function statusBadge(status) {
  return status && status !== "success" && badge(capital(status), status === "error" ? "bad" : "warn");
}

export function toolCall({ name: tool, args, raw_args: asWritten, result, status, duration }) {
  const gist = Object.values(args).find((value) => typeof value === "string");
  const summary = [h("strong", name(tool)), " ", gist && h("code", h("bdi", clip(gist, 60))), " ", statusBadge(status)];
  return disclosure(summary, () => [
    h("p.hint", "Arguments"),
    storedCode(Object.keys(args).length ? args : asWritten ?? args),
    result !== null && [h("p.hint", "Result", duration && `, after ${duration.toFixed(2)} s`), storedCode(result)],
  ]);
}
