// The header of a session, above its chat or its tree.

import { api, path } from "../lib/api.js";
import { button, empty, fill, h, icon } from "../lib/dom.js";
import { live, onChange, refresh } from "../lib/live.js";
import { ask, field } from "../lib/overlays.js";
import { runCommand } from "./commands.js";

export const unshown = (error) => empty("alert", "This session can't be shown", error.message);

export function header(id, tab, signal) {
  const title = h("h1.clip");
  const about = h("small.clip");
  const tools = h(".row");
  const tabLink = (name, symbol, label) =>
    h(
      "a",
      { href: path`#/${name}/${id}`, "aria-current": name === tab && "page", "aria-label": label },
      icon(symbol),
      h("span", label),
    );
  const tabs = h(".tabs", tabLink("session", "chat", "Chat"), tabLink("tree", "tree", "Tree"));

  function show(session) {
    title.textContent = session.title || "Untitled";
    document.title = `${title.textContent} · Lodger`;
    const parent = session.parent && [
      h("a", { href: path`#/session/${session.parent}` }, "A subagent of this session"),
      " · ",
    ];
    fill(about, parent, [session.model, session.folder?.split("/").at(-1)].filter(Boolean).join(" · "));
    about.title = session.folder ?? "";
    if (!session.parent && !tools.children.length) fill(tools, live.me.role !== "guest" && [tabs, renamer], eraser);
  }

  const renamer = button("Rename", rename, { symbol: "pen", isBare: true });
  const eraser = button("Delete", erase, { symbol: "trash", isBare: true });

  function rename() {
    const input = h("input", {
      name: "title",
      value: title.textContent,
      required: true,
      maxlength: 200,
      autofocus: true,
    });
    ask("Rename this session", "Rename", (values) => runCommand(id, `/name ${values.title}`), field("Title", input));
  }

  function erase() {
    const erased = async () => {
      await api.remove(path`/api/sessions/${id}`);
      location.hash = "#/";
      await refresh();
    };
    ask(
      "Delete this session?",
      "Delete",
      erased,
      h("p", "Its work is stopped, and it is erased from the disk. Files that it made stay."),
    );
  }

  onChange(() => live.sessions.filter((each) => each.id === id).forEach(show), signal);
  return { element: h("header.chat-head", h(".grow", title, about), tools), show };
}
