// All that waits for the person, wherever it was asked.

import { api, path } from "../lib/api.js";
import { empty, h, page, reconcile } from "../lib/dom.js";
import { live, onChange, poll } from "../lib/live.js";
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
  let hasLooked = live.me.role !== "owner";

  function draw() {
    reconcile(asked, live.approvals, (each) => approval(each, origin(each)));
    for (const section of sections) section.hidden = !section.lastChild.children.length;
    nothing.hidden = !(live.hasLoaded && hasLooked) || sections.some((section) => !section.hidden);
  }

  async function look() {
    const changes = (of) =>
      api.list(`/api/changes/${of}?limit=50`, signal).then((items) => items.map((each) => ({ ...each, of })));
    const [all, ...learnt] = await Promise.all([api.list("/api/tasks", signal), changes("memory"), changes("skills")]);
    reconcile(
      tasks,
      all.filter((task) => ["blocked", "review"].includes(task.status)),
      (task) => taskCard(task, look, true),
    );
    reconcile(
      held,
      learnt.flat().filter((each) => each.status === "held"),
      (each) => change(each, each.of, look),
    );
    hasLooked = true;
    draw();
  }

  onChange(draw, signal);
  if (!hasLooked) poll(look, 5000, signal);
  return page("Inbox", {}, sections, nothing);
}

/** Nobody can open another person's session. */
function origin({ scope, session_id: id, session_title: title }) {
  if (scope && live.me.role === "owner") return h("small.clip", `For ${scope}`);
  return h("a.clip", { href: path`#/session/${id}` }, title || "Untitled");
}
