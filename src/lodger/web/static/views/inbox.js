// All that waits for the person, wherever it was asked.

import { path } from "../lib/api.js";
import { empty, h, page, reconcile } from "../lib/dom.js";
import { live, onChange, poll, refreshChores } from "../lib/live.js";
import { approval } from "./approval.js";
import { change } from "./learning.js";
import { taskCard } from "./task.js";

export function inbox(_, signal) {
  const [asked, tasks, held] = [h(".stack"), h(".tiles"), h(".stack")];
  const sections = [
    h("section", asked),
    h("section", h("h2", "Tasks that need you"), tasks),
    h("section", h("h2", "Learnt, if you agree"), held),
  ];
  const nothing = empty(
    "check",
    "Nothing waits for you",
    "Approvals and questions from every session come here, also from the terminal.",
  );
  let hasLooked = false;

  function draw() {
    reconcile(asked, live.approvals, (each) => approval(each, origin(each)));
    reconcile(tasks, live.tasks, (task) => taskCard(task, refreshChores, signal, true));
    reconcile(held, live.held, (each) => change(each, each.of, refreshChores));
    for (const section of sections) section.hidden = !section.lastChild.children.length;
    nothing.hidden = !(live.hasLoaded && hasLooked) || sections.some((section) => !section.hidden);
  }

  onChange(draw, signal);
  poll(() => refreshChores().then(() => ((hasLooked = true), draw())), 5000, signal);
  return page("Inbox", {}, sections, nothing);
}

/** Nobody can open another person's session. */
function origin({ scope, session_id: id, session_title: title }) {
  if (scope && live.me.role === "owner") return h("small.clip", `For ${scope}`);
  return h("a.clip", { href: path`#/session/${id}` }, title || "Untitled");
}
