// One task of the board: its card, its dialog and its form.

import { api, inOrder, newKey, path } from "../lib/api.js";
import { button, facts, h, icon, pill, reconcile, statusPill, whileBusy } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { markdown } from "../lib/markdown.js";
import { ask, dialog, field, form } from "../lib/overlays.js";

export const COLUMNS = {
  backlog: "Backlog",
  todo: "To do",
  running: "Running",
  blocked: "Blocked",
  review: "Review",
  done: "Done",
};
const NEXT_STEPS = {
  backlog: [["Start", "todo"]],
  blocked: [["Try again", "todo"]],
  review: [
    ["Accept", "done"],
    ["Send back", "todo"],
  ],
};

export function taskCard(task, changed, signal, showsStatus = false) {
  const open = () => whileBusy(element, () => openTask(task.id, changed, signal));
  const marks = [
    showsStatus && statusPill(task.status),
    task.is_waiting && pill("needs you", "warn"),
    task.priority !== 0 && pill(`priority ${task.priority}`),
    task.profile && pill(task.profile),
    !showsStatus &&
      task.status !== "done" &&
      task.after.length > 0 &&
      pill(`after ${task.after.map((id) => `#${id}`).join(" ")}`),
  ].filter(Boolean);
  const top = h(
    ".row.apart",
    h("small", `#${task.id}`),
    task.comments > 0 && h("small.row", icon("chat"), task.comments),
    task.status === "running" && !task.is_waiting && h("span.dot.running"),
  );
  const onkeydown = (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), open());
  const note = task.note && task.status !== "running" && h("p", task.note);
  const element = h(
    ".tile",
    { tabindex: 0, role: "button", onclick: open, onkeydown },
    top,
    h("b", task.title),
    note,
    marks.length > 0 && h(".row.wrap", marks),
  );
  return element;
}

export function addTask(changed) {
  const key = newKey();
  const submit = async (values) => {
    const place = { repository: values.repository.trim() || null, status: values.later ? "backlog" : "todo" };
    await api.post("/api/tasks", { ...fieldsFrom(values), ...place }, key);
    await changed();
  };
  const repository = field(
    "Repository",
    h("input", { name: "repository", placeholder: "~/code/shop" }),
    "It gets a worktree of this. Without one, it gets an empty folder.",
  );
  ask(
    "New task",
    "Add task",
    submit,
    fieldsFor({ after: [], priority: 0 }),
    repository,
    tick("later", "Keep it in the backlog for now"),
  );
}

async function openTask(id, changed, signal) {
  const url = path`/api/tasks/${id}`;
  const body = h("");
  const draft = h("textarea", {
    rows: 2,
    required: true,
    "aria-label": "Comment",
    placeholder: "Its agent reads this at its next step",
  });
  const look = inOrder(
    () => api.get(url, signal),
    (task) => reconcile(body, [task], drawn),
  );

  /** A comment that has been typed goes first, so that a task which is sent back has it. */
  async function change(changes) {
    if (draft.value.trim()) await api.post(`${url}/comments`, { text: draft.value });
    draft.value = "";
    if (changes) await api.post(url, changes);
    await Promise.all([look(), changed()]);
  }

  function drawn(task) {
    const step = ([label, status], n) => button(label, () => change({ status }), { look: n ? "" : "primary" });
    const comment = ({ author, time, text }) =>
      h(".comment", h("small", `${author === "user" ? "You" : "An agent"} · ${moment(time)}`), markdown(text));
    const steps = (NEXT_STEPS[task.status] ?? []).map(step);
    return h(
      ".stack",
      h(".row.apart", h("h3", task.title), statusPill(task.status)),
      h(
        ".row.wrap",
        steps,
        button("Move", () => move(task)),
        h(".grow"),
        tools(task),
      ),
      task.note && h("p.note", task.note),
      task.details && markdown(task.details),
      task.result && h(".outcome", h("small", "Result"), markdown(task.result)),
      factsOf(task),
      task.thread.map(comment),
    );
  }

  function move(task) {
    const option = ([value, name]) => ![task.status, "running"].includes(value) && h("option", { value }, name);
    const columns = h("select", { name: "status", autofocus: true }, Object.entries(COLUMNS).map(option));
    ask(`Move task #${id}`, "Move", change, field("Column", columns));
  }

  function tools(task) {
    const remove = async () => {
      await api.remove(url);
      element.close();
      await changed();
    };
    return [
      task.session && h("a.button", { href: path`#/session/${task.session}` }, "Watch"),
      button("Edit", () => ask(`Edit task #${id}`, "Save", (values) => change(fieldsFrom(values)), fieldsFor(task)), {
        symbol: "pen",
        isBare: true,
      }),
      button(
        "Remove",
        () =>
          ask(`Remove task #${id}?`, "Remove", remove, h("p", "Its work is stopped. Its session and its folder stay.")),
        { symbol: "trash", isBare: true },
      ),
    ];
  }

  await look();
  const element = dialog(
    `Task #${id}`,
    body,
    form("Comment", () => change(), draft),
  );
  const closed = new AbortController();
  element.addEventListener("close", () => closed.abort());
  poll(look, 2000, closed.signal);
}

function factsOf(task) {
  const ids = (all) =>
    all
      .filter(Boolean)
      .map((id) => `#${id}`)
      .join(", ");
  const all = {
    After: ids(task.after),
    "Part of": ids([task.parent]),
    Priority: task.priority,
    Profile: task.profile,
    Branch: task.branch,
    Machine: task.machine,
    Folder: task.workspace ?? task.repository,
  };
  const rows = Object.entries(all).filter(([, value]) => value);
  return rows.length > 0 && facts(rows);
}

const tick = (name, label, checked) => h("label.row", h("input", { type: "checkbox", name, checked }), label);

const fieldsFor = (task) => [
  field("Title", h("input", { name: "title", value: task.title, required: true, maxlength: 200, autofocus: true })),
  field(
    "Details",
    h("textarea", { name: "details", rows: 4, placeholder: "All that a worker needs to know" }, task.details),
  ),
  h(
    ".fields",
    field("After", h("input", { name: "after", value: task.after.join(", "), placeholder: "3, 4" })),
    field("Priority", h("input", { name: "priority", type: "number", value: task.priority, min: -1000, max: 1000 })),
    field("Profile", h("input", { name: "profile", value: task.profile, placeholder: "This one" })),
  ),
  tick("review", "I review it before it counts as done", task.review),
];

const fieldsFrom = ({ title, details, after, priority, profile, review }) => ({
  title,
  details,
  after: after.split(/[\s,#]+/).filter(Boolean),
  priority: Number(priority),
  profile: profile.trim() || null,
  review: Boolean(review),
});
