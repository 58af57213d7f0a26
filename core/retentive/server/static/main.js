// Starts the viewer: signs in, and then shows the screen that the URL names.

import { call, key } from "./api.js";
import { fill, h } from "./dom.js";
import { watchHealth } from "./health.js";
import { failure } from "./parts/region.js";
import { rewrite } from "./place.js";
import { leaveScreen, showScreen } from "./router.js";
import { signIn } from "./screens/sign-in.js";

const main = document.querySelector("main");
const sidebar = document.querySelector("#sidebar");
let me = null;
let stopWatchingHealth = null;

async function start() {
  const ticket = location.hash.match(/^#ticket=(.+)/)?.[1];
  if (ticket) {
    rewrite("#/");
    try {
      key.set((await call("POST", "sign-in", { secret: ticket })).secret);
      me = null;
    } catch {
      if (!key.get()) return signOut("That link has been used or has expired. Sign in with a key.");
    }
  }
  if (!key.get()) return signOut();
  try {
    if (!me) {
      me = await call("GET", "me");
      stopWatchingHealth?.();
      stopWatchingHealth = watchHealth();
    }
  } catch (error) {
    if (key.get()) fill(main, h("h1", "Retentive"), failure(error, start));
    return;
  }
  sidebar.hidden = false;
  showScreen(me);
}

function signOut(reason) {
  key.drop();
  me = null;
  stopWatchingHealth?.();
  leaveScreen();
  fill(sidebar).hidden = true;
  document.title = "Sign in · Retentive";
  fill(main, signIn(reason, start)).querySelector("input").focus();
}

addEventListener("hashchange", start);
addEventListener("key-refused", () => signOut("That key is no longer valid. Sign in again."));
addEventListener("sign-out", () => {
  rewrite("#/");
  signOut();
});
document.querySelector("#skip").addEventListener("click", () => main.querySelector("h1")?.focus());
start();
