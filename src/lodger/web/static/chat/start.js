// A new session, which is made when its first message is sent.

import { api, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { live, loaded, refresh } from "../lib/live.js";
import { field } from "../lib/overlays.js";
import { isCommand, runCommand } from "./commands.js";
import { composer } from "./composer.js";

const options = (values) => [...new Set(values)].filter(Boolean).map((value) => h("option", { value }));

export function start(_, signal) {
  const { role, models, folder: usual } = live.me;
  const ordinary = () => live.sessions.filter((each) => !each.id.startsWith("task-"));
  const model = h("input", { list: "models", placeholder: models[0], spellcheck: "false" });
  const folder = h("input", {
    list: "folders",
    placeholder: usual,
    value: sessionStorage.getItem("folder"),
    spellcheck: "false",
  });
  const [folders, knownModels] = [h("datalist", { id: "folders" }), h("datalist", { id: "models" }, options(models))];
  loaded.then(() => fill(folders, options([usual, ...ordinary().map((each) => each.folder)])));
  // Kept, so that sending again makes no second one, and a message follows the commands that set its session up.
  let made = JSON.parse(sessionStorage.getItem("made"));

  /** Only a session has commands, so the latest stands in. */
  async function commands() {
    await loaded;
    return ordinary().length ? api.list(path`/api/sessions/${ordinary()[0].id}/commands`) : [];
  }

  /** Whether the session that was made is still there, and has heard no other message than this. */
  async function mayTake(key) {
    const branch = await api.get(path`/api/sessions/${made.id}/branch`).catch((error) => {
      if (error.status !== 404) throw error;
    });
    const isSaid = (event) => event.type === "reply" || (event.type === "input" && event.delivery !== "quiet");
    return branch && (made.key === key || ![...branch.items, ...branch.queued].some(isSaid));
  }

  async function send(message, key) {
    const wanted = { model: model.value.trim() || null, folder: (role === "owner" && folder.value.trim()) || null };
    if (made?.wanted !== JSON.stringify(wanted) || !(await mayTake(key)))
      made = { wanted: JSON.stringify(wanted), id: (await api.post("/api/sessions", wanted)).id };
    made.key = key;
    sessionStorage.setItem("made", JSON.stringify(made));
    sessionStorage.setItem("folder", wanted.folder ?? "");
    if (!isCommand(message)) await api.postPatiently(path`/api/sessions/${made.id}/messages`, message, key);
    else if (await runCommand(made.id, message.text)) return;
    sessionStorage.removeItem("made");
    if (!signal.aborted) location.hash = path`#/session/${made.id}`;
    refresh();
  }

  document.title = "Lodger";
  const choices =
    role === "owner" && h(".start-choices", field("Folder", folder), field("Model", model), folders, knownModels);
  return h(
    ".start",
    h(".column", h("h1", "What shall we do?"), composer({ name: "new", send, commands }).element, choices),
  );
}
