// A new session, which is made when its first message is sent.

import { api, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live, refresh } from "../lib/live.js";
import { field } from "../lib/overlays.js";
import { isCommand, runCommand } from "./commands.js";
import { composer } from "./composer.js";

export function start() {
  const { role, models, folder: usual } = live.me;
  const folders = [
    ...new Set([usual, ...live.sessions.filter((each) => !each.id.startsWith("task-")).map((each) => each.folder)]),
  ];
  const model = h("input", { list: "models", placeholder: models[0], spellcheck: "false" });
  const folder = h("input", { list: "folders", placeholder: usual, spellcheck: "false" });
  const suggestions = (id, values) =>
    h(
      "datalist",
      { id },
      values.filter(Boolean).map((value) => h("option", { value })),
    );
  let made = null; // kept, so that sending again after a failure makes no second one

  async function send(message, key) {
    const wanted = { model: model.value.trim() || null, folder: folder.value.trim() || null };
    if (made?.wanted !== JSON.stringify(wanted))
      made = { wanted: JSON.stringify(wanted), ...(await api.post("/api/sessions", wanted)) };
    const isPlain = message.files.length || !isCommand(message.text);
    if (isPlain) await api.post(path`/api/sessions/${made.id}/messages`, message, key);
    else addEventListener("hashchange", () => runCommand(made.id, message.text), { once: true });
    location.hash = path`#/session/${made.id}`;
    refresh();
  }

  document.title = "Lodger";
  const choices =
    role === "owner" &&
    h(
      ".start-choices",
      field("Folder", folder),
      field("Model", model),
      suggestions("folders", folders),
      suggestions("models", models),
    );
  return h(".start", h(".column", h("h1", "What shall we do?"), composer({ name: "new", send }).element, choices));
}
