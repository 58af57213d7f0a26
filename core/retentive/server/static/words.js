// Numbers, times and names as a person would write them.

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const KINDS = {
  conversational: "Message",
  knowledge_base: "Saved fact",
  entity: "Entity",
  file: "File",
  summary: "Summary",
  workflow: "Workflow",
  skills: "Skill",
  tool_log: "Tool call",
  toolbox: "Tool",
  persona: "Persona",
};
export const ROLES = { user: "User", assistant: "Assistant", tool: "Tool", system: "System" };
export const CATEGORIES = ["note", "fact", "preference", "identity", "decision", "context"];

export const day = (at) => DAY.format(new Date(at));
export const moment = (at) => MOMENT.format(new Date(at));
export const number = (value) => value.toLocaleString();
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The start of a text, never ending in half of an emoji. */
export function clip(text, length) {
  return text.length <= length ? text : `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "").trimEnd()}…`;
}

/** Lists the counts that are not zero, each given as the arguments of `count`. */
export function tally(...counts) {
  return counts.filter(([value]) => value).map((each) => count(...each)).join(", ");
}
