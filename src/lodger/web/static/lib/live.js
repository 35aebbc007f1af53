// What every view shares and is kept fresh: the sessions, what waits for a person, and whether Lodger answers.

import { api } from "./api.js";
import { toast } from "./overlays.js";

const PAGE = 50;
const changes = new EventTarget();

export const live = {
  me: null,
  sessions: [],
  approvals: [],
  tasks: [], // that are blocked or in review
  held: [], // changes to memory and skills
  hasLoaded: false,
  isOnline: true,
  limit: PAGE,
};

export const countWaiting = () => live.approvals.length + live.tasks.length + live.held.length;

/** Calls the listener now, and after each change until the signal. */
export function onChange(listener, signal) {
  changes.addEventListener("change", listener, { signal });
  listener();
}

export async function refresh() {
  const lists = [api.list(`/api/sessions?limit=${live.limit}`), api.list("/api/approvals")];
  [live.sessions, live.approvals] = await Promise.all(lists);
  live.hasLoaded = true;
  changes.dispatchEvent(new Event("change"));
}

/** What only the owner has, and costs more to ask for. */
export async function refreshChores() {
  if (live.me.role !== "owner") return;
  const changesTo = async (of) => (await api.list(`/api/changes/${of}?limit=50`)).map((each) => ({ ...each, of }));
  const [tasks, ...learnt] = await Promise.all([api.list("/api/tasks"), changesTo("memory"), changesTo("skills")]);
  live.tasks = tasks.filter((task) => ["blocked", "review"].includes(task.status));
  live.held = learnt.flat().filter((each) => each.status === "held");
  changes.dispatchEvent(new Event("change"));
}

export function loadMoreSessions() {
  live.limit = Math.min(live.limit + PAGE, 1000);
  return refresh();
}

export function watch() {
  const { signal } = new AbortController();
  poll(refresh, 3000, signal);
  poll(refreshChores, 15_000, signal);
}

/** Runs `work` now and again and again, while the page is in view. A failure is told once, and then it goes on. */
export async function poll(work, ms, signal) {
  let told = "";
  while (!signal.aborted) {
    try {
      await work();
      setOnline(true);
      told = "";
    } catch (error) {
      if (signal.aborted) return;
      if (!error.status || error.status > 500) setOnline(false);
      else if (told !== error.message) toast((told = error.message), "bad");
      if (error.name !== "ApiError" && error.name !== "TypeError") reportError(error); // a body that broke off is the latter
    }
    await pause(ms, signal);
  }
}

/** It lasts for as long as the page is out of view, and ends as soon as that is back. */
export function pause(ms, signal) {
  return new Promise((resolve) => {
    const over = new AbortController();
    const wake = () => {
      if (document.hidden && !signal.aborted) return;
      over.abort();
      clearTimeout(timer);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    document.addEventListener("visibilitychange", wake, { signal: over.signal });
    addEventListener("online", wake, { signal: over.signal });
    signal.addEventListener("abort", wake, { signal: over.signal });
  });
}

function setOnline(isOnline) {
  if (live.isOnline === isOnline) return;
  live.isOnline = isOnline;
  changes.dispatchEvent(new Event("change"));
}
