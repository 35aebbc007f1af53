// What every view shares and is kept fresh: the sessions, what waits for a person, and whether Lodger answers.

import { api, inOrder } from "./api.js";
import { toast } from "./overlays.js";

const PAGE = 50;
const RETRY_MS = 2000;
const changes = new EventTarget();
const loading = Promise.withResolvers();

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

/** Resolves once `live` has the sessions. */
export const loaded = loading.promise;

export const countWaiting = () => live.approvals.length + live.tasks.length + live.held.length;

/** Calls the listener now, and after each change until the signal. */
export function onChange(listener, signal) {
  changes.addEventListener("change", listener, { signal });
  listener();
}

export const refresh = inOrder(
  () => Promise.all([api.list(`/api/sessions?limit=${live.limit}`), api.list("/api/approvals")]),
  ([sessions, approvals]) => {
    update({ sessions, approvals, hasLoaded: true, isOnline: true });
    loading.resolve();
  },
);

const changesTo = async (of) => (await api.list(`/api/changes/${of}?limit=50`)).map((each) => ({ ...each, of }));

/** What only the owner has, and costs more to ask for. */
export const refreshChores = inOrder(
  () =>
    live.me.role === "owner" ? Promise.all([api.list("/api/tasks"), changesTo("memory"), changesTo("skills")]) : [[]],
  ([tasks, ...learnt]) =>
    update({
      tasks: tasks.filter((task) => ["blocked", "review"].includes(task.status)),
      held: learnt.flat().filter((each) => each.status === "held"),
    }),
);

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
      told = "";
    } catch (error) {
      if (signal.aborted) return;
      // Only `refresh` says that it is back, since other work may succeed without asking anything.
      if (!error.status || error.status > 500) update({ isOnline: false });
      else if (told !== error.message) toast((told = error.message), "bad");
      if (error.name !== "ApiError" && error.name !== "TypeError") reportError(error); // a body that broke off is the latter
    }
    await pause(ms, signal);
  }
}

/** It lasts for as long as the page is out of view, and ends as soon as that is back. */
function pause(ms, signal) {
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

/** Runs `work` until it succeeds or is refused for good. `onFailure` is told each error, and whether it is the last. */
export async function persist(work, onFailure, signal) {
  while (!signal.aborted) {
    try {
      return await work();
    } catch (error) {
      if (error.name === "AbortError") return;
      const isFinal = error.status >= 400 && error.status < 429;
      onFailure(error, isFinal);
      if (isFinal) return;
      await pause(RETRY_MS, signal);
    }
  }
}

function update(news) {
  Object.assign(live, news);
  changes.dispatchEvent(new Event("change"));
}
