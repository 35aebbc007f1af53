// The work board. A card moves by dragging, by Shift with an arrow, or from its own dialog.

import { api, inOrder, path } from "../lib/api.js";
import { $, button, h, page, reconcile } from "../lib/dom.js";
import { poll } from "../lib/live.js";
import { addTask, COLUMNS, taskCard } from "./task.js";

const MOST_CARDS = 100;
const TARGETS = Object.keys(COLUMNS).filter((status) => status !== "running"); // only a worker starts a task

export function board(_, signal) {
  const lanes = Object.entries(COLUMNS).map(([status, name]) => ({
    status,
    name,
    cards: h(".cards"),
    count: h("small"),
  }));
  let dragged = null;
  const look = inOrder(() => api.list("/api/tasks", signal), draw);

  function draw(tasks) {
    const open = new Set(tasks.filter((task) => task.status !== "done").map((task) => task.id));
    if (dragged) return;
    for (const { status, cards, count } of lanes) {
      const own = tasks.filter((task) => task.status === status);
      own.sort((a, b) => (status === "done" ? b.updated - a.updated : b.priority - a.priority));
      count.textContent = own.length > MOST_CARDS ? `${MOST_CARDS} of ${own.length}` : own.length;
      reconcile(
        cards,
        own.slice(0, MOST_CARDS).map((task) => ({ ...task, after: task.after.filter((id) => open.has(id)) })),
        card,
      );
    }
  }

  async function move(id, status) {
    await api.post(path`/api/tasks/${id}`, { status });
    await look();
    $(`.cards [data-id="${id}"]`)?.focus();
  }

  function card(task) {
    const element = Object.assign(taskCard(task, look, signal), { draggable: true });
    element.addEventListener("dragstart", (event) => event.dataTransfer.setData("text/plain", (dragged = task.id)));
    element.addEventListener("dragend", () => (dragged = null));
    element.addEventListener("keydown", (event) => {
      const all = Object.keys(COLUMNS);
      const at = all.indexOf(task.status);
      const way = event.shiftKey && { ArrowLeft: all.slice(0, at).reverse(), ArrowRight: all.slice(at + 1) }[event.key];
      const status = way && way.find((each) => TARGETS.includes(each));
      if (status) move(task.id, status);
    });
    return element;
  }

  function lane({ status, name, cards, count }) {
    const element = h(`section.lane.${status}`, { "aria-label": name }, h("h2", name, count), cards);
    const hover = (isOver) => element.classList.toggle("is-over", isOver);
    if (!TARGETS.includes(status)) return element;
    element.addEventListener("dragover", (event) => dragged && (event.preventDefault(), hover(true)));
    element.addEventListener("dragleave", () => hover(false));
    element.addEventListener("drop", (event) => {
      const id = dragged;
      event.preventDefault();
      dragged = null;
      hover(false);
      if (id) move(id, status);
    });
    return element;
  }

  poll(look, 1500, signal);
  const actions = button("New task", () => addTask(look), { symbol: "plus", look: "primary" });
  return page(
    "Board",
    { about: "Workers take what is in To do, each in a folder of its own.", actions, look: "wide" },
    h(".lanes", lanes.map(lane)),
  );
}
