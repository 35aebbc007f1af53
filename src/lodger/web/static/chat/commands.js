// Running a slash command, and drawing what it gives.

import { api, path } from "../lib/api.js";
import { button, h, table } from "../lib/dom.js";
import { live, refresh } from "../lib/live.js";
import { markdown } from "../lib/markdown.js";
import { dialog, toast } from "../lib/overlays.js";

/** A message may well begin with a path, such as /etc/hosts. */
export const isCommand = ({ text, files }) => !files.length && /^\/[\w:.-]+(\s|$)/.test(text);

/** Gives the outcome, or null if there is none to draw. */
export async function runCommand(id, line) {
  const from = location.hash;
  const { outcome, notices } = await api.postPatiently(path`/api/sessions/${id}/commands`, { line });
  notices.forEach((each) => toast(each));
  refresh();
  if (outcome) draw(id, line.split(/\s/)[0], outcome, from);
  return outcome;
}

function draw(id, title, outcome, from) {
  switch (outcome.type) {
    case "show":
      return void (outcome.text.length < 120 && !outcome.text.includes("\n")
        ? toast(markdown(outcome.text))
        : dialog(title, markdown(outcome.text)));
    case "table":
      return void dialog(title, table(outcome.columns, outcome.rows), outcome.caption && h("p.muted", outcome.caption));
    case "choose":
      return choose(id, outcome);
    case "copy":
      // Without HTTPS, a browser offers the clipboard only to localhost.
      return navigator.clipboard?.writeText(outcome.text) ?? void dialog("Select and copy", h("pre.file", outcome.text));
    case "draft":
      return goTo(id, outcome.text, from);
    case "switch":
      if (outcome.text) toast(outcome.text);
      if (!outcome.session_id)
        sessionStorage.setItem("folder", live.sessions.find((each) => each.id === id)?.folder ?? "");
      return goTo(outcome.session_id, outcome.draft, from);
  }
}

function choose(id, { title, choices }) {
  const option = ({ label, detail, command, current }) => {
    const pick = button([h("span", label), h("small", detail)], () => (element.close(), runCommand(id, command)), {
      look: "choice",
    });
    return Object.assign(pick, { ariaCurrent: String(current) });
  };
  const element = dialog(title, h(".choices", choices.map(option)));
}

/** Once the box that sent the command has cleared itself. Someone who is no longer at `from` is left in peace. */
function goTo(id, draft, from) {
  setTimeout(() => {
    const hash = id ? path`#/session/${id}` : "#/";
    if (draft) sessionStorage.setItem(`draft:${id ?? "new"}`, draft);
    if (location.hash !== from) return;
    location.hash === hash ? dispatchEvent(new HashChangeEvent("hashchange")) : (location.hash = hash);
  });
}
