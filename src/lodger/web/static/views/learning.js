// Memory and skills: what there is now, and each change with its diff and a way back.

import { api, inOrder, path } from "../lib/api.js";
import { diff, diffSize } from "../lib/diff.js";
import { button, empty, h, icon, page, pill, reconcile, statusPill } from "../lib/dom.js";
import { moment, visible } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { dialog } from "../lib/overlays.js";

export function memory(_, signal) {
  const about = "What Lodger remembers. The files are in its home, and yours to edit.";
  return shelf(
    "Memory",
    about,
    h(".stack"),
    memoryFile,
    empty("book", "Nothing is remembered yet", "Tell it something worth keeping."),
    signal,
  );
}

export function skills(_, signal) {
  return shelf(
    "Skills",
    "Ways of working, which Lodger reads when one fits.",
    h(".tiles"),
    (each) => skill(each, signal),
    empty("spark", "There are no skills"),
    signal,
  );
}

function shelf(title, about, list, render, nothing, signal) {
  const of = title.toLowerCase();
  const changes = h(".stack.tight");
  const history = h("section", h("h2", "Changes"), changes);
  nothing.hidden = history.hidden = true;

  const look = inOrder(
    () => Promise.all([api.list(`/api/${of}`, signal), api.list(`/api/changes/${of}`, signal)]),
    ([items, changed]) => {
      reconcile(list, items, render);
      reconcile(changes, changed, (each) => change(each, of, look));
      [nothing.hidden, history.hidden] = [items.length > 0, !changed.length];
    },
  );

  poll(look, 5000, signal);
  return page(title, { about }, list, nothing, history);
}

function memoryFile({ id, text }) {
  const project = /^projects\/(.*?)-\w+\//.exec(id)?.[1];
  const file = id.split("/").at(-1).replace(/\.md$/, "");
  const name =
    id === "user.md"
      ? "About you"
      : [file === "notes" ? "Notes" : file, project && `on ${project}`].filter(Boolean).join(" ");
  return h(
    "article.panel.stack.tight",
    h(".row.apart", h("h3", name), h("small.clip", id)),
    h("p.prompt", visible(text.trim()) || "Empty."),
  );
}

function skill({ id, description, problem, by_agent: isAgents, path: file }, signal) {
  const open = async () =>
    dialog(id, h("small", file), h("pre.file", visible((await api.get(path`/api/skills/${id}`, signal)).text)));
  const marks = h(".row", h("b.clip", id), isAgents && pill("learnt", "good"), problem && pill("broken", "bad"));
  return button([marks, h("p", problem || description)], open, { look: "tile" });
}

export function change({ id, summary, status, time, session, diff: changes }, of, changed) {
  const act = (label, verb, look) =>
    button(label, () => api.post(path`/api/changes/${of}/${id}/${verb}`).then(changed), { look });
  const actions = {
    held: () => [act("Accept", "accept", "primary"), act("Reject", "revert", "danger")],
    made: () => act("Revert", "revert"),
  }[status]?.();
  const heading = h(
    "summary",
    icon("chevron"),
    h("span.clip.grow", visible(summary)),
    diffSize(changes),
    statusPill(status),
  );
  const origin = h(
    "small.grow",
    moment(time),
    session && [" · ", h("a", { href: path`#/session/${session}` }, "Its session")],
  );
  return h("details.panel.change", { open: status === "held" }, heading, diff(changes), h(".row", origin, actions));
}
