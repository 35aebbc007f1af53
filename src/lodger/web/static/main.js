// Signs in, and then shows the view that the address names.

import { api, onSignedOut, signIn } from "./lib/api.js";
import { $, empty } from "./lib/dom.js";
import { live, watch } from "./lib/live.js";
import { toast } from "./lib/overlays.js";
import { chat } from "./chat/chat.js";
import { start } from "./chat/start.js";
import { tree } from "./chat/tree.js";
import { shell } from "./shell.js";
import { board } from "./views/board.js";
import { inbox } from "./views/inbox.js";
import { memory, skills } from "./views/learning.js";
import { login } from "./views/login.js";
import { schedule } from "./views/schedule.js";
import { search } from "./views/search.js";
import { usage } from "./views/usage.js";

// A view takes the rest of the address, and a signal that is aborted when it is left. It gives an element.
const VIEWS = { "": start, session: chat, tree, inbox, board, schedule, memory, skills, usage, search };
const RETRY_MS = 2000;

async function boot() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code) history.replaceState(null, "", "/");
  const refusal =
    code &&
    (await signIn({ code }).then(
      () => "",
      (error) => error.message,
    ));
  try {
    live.me = await api.get("/api/me");
  } catch (error) {
    if (error.status === 401) return $("#app").replaceChildren(login(refusal, boot));
    $("#app").replaceChildren(
      empty("plug", "Lodger is out of reach", "Start it with lodger web. This page keeps trying."),
    );
    return void setTimeout(boot, RETRY_MS);
  }
  onSignedOut(() => location.reload());
  watch();
  route(shell($("#app")));
}

function route(frame) {
  let leaving = new AbortController();
  const show = () => {
    leaving.abort();
    leaving = new AbortController();
    const [name = "", ...rest] = location.hash.split("/").slice(1).map(decoded);
    frame.show((Object.hasOwn(VIEWS, name) ? VIEWS[name] : start)(rest, leaving.signal));
  };
  addEventListener("hashchange", show);
  show();
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function keepFilesForOffline() {
  const path = "/static/worker.js";
  const url = window.trustedTypes?.createPolicy("worker", { createScriptURL: () => path }).createScriptURL("") ?? path;
  navigator.serviceWorker?.register(url, { scope: "/" }).catch(() => {}); // the app works without it
}

addEventListener("unhandledrejection", (event) => {
  if (event.reason?.name === "AbortError") return event.preventDefault();
  if (event.reason?.name === "ApiError") event.preventDefault();
  toast(event.reason?.message ?? "That failed.", "bad");
});
addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());
keepFilesForOffline();
boot();
