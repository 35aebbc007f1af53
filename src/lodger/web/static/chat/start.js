// A new session, which is made when its first message is sent.

import { api, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live, refresh } from "../lib/live.js";
import { field } from "../lib/overlays.js";
import { isCommand, runCommand } from "./commands.js";
import { composer } from "./composer.js";

export function start() {
  const { role, models, folder: usual } = live.me;
  const ordinary = () => live.sessions.filter((each) => !each.id.startsWith("task-"));
  const folders = [...new Set([usual, ...ordinary().map((each) => each.folder)])];
  const model = h("input", { list: "models", placeholder: models[0], spellcheck: "false" });
  const folder = h("input", {
    list: "folders",
    placeholder: usual,
    value: sessionStorage.getItem("folder"),
    spellcheck: "false",
  });
  const suggestions = (id, values) =>
    h(
      "datalist",
      { id },
      values.filter(Boolean).map((value) => h("option", { value })),
    );
  // Only a session has commands, so the latest stands in.
  const commands = async () => (ordinary().length ? api.list(path`/api/sessions/${ordinary()[0].id}/commands`) : []);
  let made = JSON.parse(sessionStorage.getItem("made")); // kept, so that sending again makes no second one

  async function send(message, key) {
    const wanted = { model: model.value.trim() || null, folder: (role === "owner" && folder.value.trim()) || null };
    if (made) await api.get(path`/api/sessions/${made.id}`).catch((error) => error.status === 404 && (made = null));
    if (made?.wanted !== JSON.stringify(wanted))
      made = { wanted: JSON.stringify(wanted), ...(await api.post("/api/sessions", wanted)) };
    sessionStorage.setItem("made", JSON.stringify(made));
    sessionStorage.setItem("folder", wanted.folder ?? "");
    if (message.files.length || !isCommand(message.text))
      await api.post(path`/api/sessions/${made.id}/messages`, message, key);
    else if (await runCommand(made.id, message.text)) return;
    sessionStorage.removeItem("made");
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
  return h(
    ".start",
    h(".column", h("h1", "What shall we do?"), composer({ name: "new", send, commands }).element, choices),
  );
}
