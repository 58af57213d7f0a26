// Importing, exporting and erasing: one user's data, or with no user chosen everyone's.

import { call, jsonLines, request } from "../api.js";
import { fill, h } from "../dom.js";
import { button, checkbox, form, input, submit } from "../parts/controls.js";
import { ask } from "../parts/dialog.js";
import { announce, notify } from "../parts/notice.js";
import { refresh, region } from "../parts/region.js";
import { heading, name, storedCode } from "../parts/text.js";
import { go, href, isOneMemory, linkTo } from "../place.js";
import { number, tally } from "../words.js";

const USERS_LINKED = 10;
const DOWNLOAD_STARTS_MS = 60_000;

export function data({ place, api, me }) {
  const tenant = place.tenant ?? me.key?.tenant;
  const owner = isOneMemory(place) ? place.user ?? "shared" : tenant;
  const whose = () => {
    if (isOneMemory(place)) return place.user ? name(place.user) : "the shared space";
    return tenant ? ["every user of ", name(tenant)] : "every user";
  };
  // Exporting and erasing cover all projects, so no project is sent.
  const query = { ...api.owner, all_users: !isOneMemory(place) };
  const card = (title, ...body) => h("section.card.stack", { "aria-label": title }, h("h2", title), body);
  const afterwards = href({ screen: "users", tenant: isOneMemory(place) && place.tenant });
  return [
    heading("Data", ["Bring in, take out or erase what is stored for ", whose(), "."]),
    isOneMemory(place) && region(() => totals(api)),
    card(
      "Import",
      h("p.hint", "A chat export, a coding agent's log, a document, a zip or our own export. Repeats are skipped."),
      importForm(api, place),
    ),
    card(
      "Export",
      h("p.hint", "Everything, in all projects, as one file of JSON Lines that can be imported again."),
      h("p", button("Export", () => download(query, owner))),
    ),
    owner &&
      card(
        "Erase",
        h("p.hint", "Removes everything from the disk, in all projects. Keys stay until they are revoked."),
        h("p", button("Erase everything", () => erase(query, owner, whose(), afterwards), "risky")),
      ),
  ];
}

async function totals(api) {
  const stats = await api.get("stats", { project: null, isolate_projects: false });
  return h("p", `Stored: ${amounts(stats) || "nothing"}.`);
}

function amounts({ threads, messages, memories, traces }) {
  return tally([threads, "conversation"], [messages, "message"], [memories, "fact"], [traces, "run"]);
}

function importForm(api, place) {
  const status = h("div.stack");

  async function send({ file, user, dry_run }) {
    const bar = h("progress", { "aria-label": "Import" });
    const words = h("p.hint", "Reading the file…");
    const query = { ...api.address, user: place.user ?? user?.trim(), filename: file.name, progress: true };
    fill(status, bar, words);
    try {
      const response = await request("POST", "import", { query: { ...query, dry_run: Boolean(dry_run) }, body: file });
      for await (const { done, total, imported, error } of jsonLines(response)) {
        if (error) throw new Error(error.detail);
        if (imported) {
          fill(status, report(imported, dry_run));
          return status.isConnected && refresh();
        }
        if (!total) continue;
        bar.value = done / total;
        fill(words, `${number(done)} of ${number(total)}. It goes on if you leave this page.`);
      }
      throw new Error("The connection was lost. The import may still be going on, and is safe to send again.");
    } catch (error) {
      fill(status);
      throw error;
    }
  }

  return form(
    "stack",
    send,
    input("File", "file", { type: "file", required: true }),
    !isOneMemory(place) && input("For the user (or else those that the file names)", "user"),
    place.project && h("p.hint", "It will be kept to the project ", name(place.project), "."),
    checkbox("Only check it, and store nothing", "dry_run"),
    h("p", submit("Import")),
    status,
  );
}

function report(imported, isDryRun) {
  const { messages, threads, memories, documents, traces, restored, users, left_out: leftOut, reasons } = imported;
  const added = tally(
    [messages, "message"],
    [messages && threads, "conversation"],
    [memories, "fact"],
    [documents, "document"],
    [traces, "run"],
    [restored, "entry", "entries"],
  );
  const outcome = `${isDryRun ? "It would import" : "Imported"} ${added || "nothing new"}.`;
  const omitted = Object.entries(leftOut).flatMap(([kind, n]) => [`${number(n)} ${kind}`, ...(reasons[kind] ?? [])]);
  const link = (user) => h("a.button", { href: linkTo("known", { user, shared: null }) }, "See ", name(user));
  announce(outcome);
  return [
    h("p", h("strong", outcome), imported.already_stored && ` Stored already: ${number(imported.already_stored)}.`),
    imported.untrusted && h("p", `Left out, since they could run code: ${number(imported.untrusted)}.`),
    omitted.length && [h("p.hint", "Left out"), storedCode(omitted.join("\n"))],
    !isDryRun && users.length && h("div.links", users.slice(0, USERS_LINKED).map(link)),
  ];
}

/** A plain link cannot carry the key, so the file is fetched and then handed to the browser. */
async function download(query, owner = "all") {
  notify("Preparing the export…");
  const url = URL.createObjectURL(await (await request("GET", "export", { query })).blob());
  h("a", { href: url, download: `retentive-${owner}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_STARTS_MS);
  notify("Exported.");
}

function erase(query, owner, whose, afterwards) {
  ask({
    title: "Erase everything?",
    body: [
      h("p", "All that is stored for ", whose, " will be erased. This cannot be undone."),
      input(["Type ", h("strong", h("bdi", owner)), " to confirm"], "name", { required: true, autocapitalize: "off" }),
    ],
    confirm: "Erase",
    destructive: true,
    work: async (typed) => {
      if (typed.name.trim() !== owner.trim()) throw new Error("That is not the name. Nothing was erased.");
      return call("POST", "erase", { query });
    },
    done: (erased) => afterErasing(erased, afterwards),
  });
}

/** Leaves a screen whose subject is gone, and says on the next one what went. */
export function afterErasing(erased, link) {
  const gone = amounts(erased);
  addEventListener("hashchange", () => notify(gone ? `Erased ${gone}.` : "Erased."), { once: true });
  go(link);
}
