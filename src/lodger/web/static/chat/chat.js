// A session: the end of its branch, and then whatever happens in it.

import { api, path } from "../lib/api.js";
import { $, button, fill, h, reconcile } from "../lib/dom.js";
import { live, onChange, persist, refresh } from "../lib/live.js";
import { toast } from "../lib/overlays.js";
import { approval } from "../views/approval.js";
import { isCommand, runCommand } from "./commands.js";
import { composer } from "./composer.js";
import { follow } from "./follow.js";
import { header, unshown } from "./header.js";
import { childrenOf } from "./subagent.js";
import { said, Transcript } from "./transcript.js";

const PAGE = 60;
const NEAR_END_PIXELS = 80;
const STATUS_AFTER = {
  asked: "paused",
  paused: "paused",
  answered: "running",
  resumed: "running",
  tool_started: "running",
};

/** With `until`, it shows the session as far as that event, as for a search's hit. */
export function chat([id, until], signal) {
  const bar = header(id, "session", signal);
  const [earlier, pages, queue, standing, asking] = [
    h(".earlier"),
    h(".pages"),
    h(".queued"),
    h(".standing", { role: "status" }),
    h(".stack"),
  ];
  const column = h(".column", earlier, pages, queue, asking, standing);
  const scroller = h(".messages", { tabindex: 0, role: "region", "aria-label": "Messages" }, column);
  const stop = () => api.post(path`/api/sessions/${id}/cancel`);
  const box = composer({ name: id, send, stop, commands: () => api.list(path`/api/sessions/${id}/commands`) });
  const dock = h(".dock");
  const element = h(".chat", bar.element, scroller, dock);
  const state = { status: "done", reason: "", doing: "", events: [], queued: new Map(), isAtEnd: true };
  let [transcript, showing, laidOut] = [null, new AbortController(), new AbortController()];

  async function load() {
    showing.abort();
    showing = new AbortController();
    const over = AbortSignal.any([signal, showing.signal]);
    const branch = await api.get(
      path`/api/sessions/${id}/branch?limit=${PAGE}` + (until ? path`&until=${until}` : ""),
      over,
    );
    const last = branch.items.findLast((event) => ["paused", "turn_ended", "asked"].includes(event.type));
    Object.assign(state, {
      status: branch.session.status,
      reason: last?.type === "paused" ? last.reason : "",
      events: branch.items,
    });
    state.queued = new Map(branch.queued.filter((each) => each.delivery !== "quiet").map((each) => [each.key, each]));
    bar.show(branch.session);
    layOut(over);
    if (branch.absence) transcript.addDelta({ type: "notice", text: branch.absence });
    if (until)
      return fill(
        dock,
        h("p.past", "This is an earlier point. ", h("a", { href: path`#/session/${id}` }, "Go to the latest")),
      );
    if (!branch.session.parent && !dock.children.length) {
      dock.append(box.element);
      box.fit();
    }
    if (matchMedia("(pointer: fine)").matches && document.activeElement.matches("main")) $("textarea", dock)?.focus();
    follow(
      id,
      branch.session.head,
      { onNews: hear, onBreak: () => transcript.dropDraft(), onGone: loadWhenPossible },
      over,
    );
  }

  function loadWhenPossible() {
    const onFailure = (error, isFinal) => {
      fill(pages, unshown(error));
      if (isFinal) dock.remove();
    };
    persist(load, onFailure, signal);
  }

  function layOut(over) {
    laidOut.abort(); // or the subagents of the transcript that this replaces are still polled
    laidOut = new AbortController();
    transcript = new Transcript(childrenOf(id, AbortSignal.any([over, laidOut.signal])));
    for (const event of state.events) transcript.add(event, false);
    for (const card of transcript.cards.values()) if (card.isSubagent && !card.result) card.details.open = true;
    fill(pages, transcript.element);
    fill(
      earlier,
      state.events[0]?.parent > 0 && button("Show earlier messages", () => showEarlier(over), { look: "quiet" }),
    );
    drawState();
  }

  async function showEarlier(over) {
    const before = await api.list(
      path`/api/sessions/${id}/branch?limit=${2 * PAGE}&until=${state.events[0].parent}`,
      over,
    );
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    Object.assign(state, { events: [...before, ...state.events], isAtEnd: false });
    const replaced = transcript;
    layOut(over);
    transcript.takeDraft(replaced);
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
    scroller.focus({ preventScroll: true });
  }

  function hear(news) {
    if (!news.seq) {
      transcript.addDelta(news);
      const doing =
        { retrying: `Trying again in ${Math.ceil(news.seconds)} s`, progress: news.label, reasoning_delta: "Thinking" }[
          news.type
        ] ?? "";
      return doing !== state.doing && drawState({ doing });
    }
    if (news.type === "branched") return void loadWhenPossible();
    state.events.push(news);
    state.queued.delete(news.key);
    transcript.add(news, true);
    if (["asked", "answered", "turn_ended"].includes(news.type)) refresh().catch(() => {});
    const begins = news.type === "input" && news.delivery !== "quiet" && "running";
    const status = news.type === "turn_ended" ? news.status : (STATUS_AFTER[news.type] ?? (begins || state.status));
    drawState({
      status,
      doing: "",
      reason: news.type === "paused" ? news.reason : status === "paused" ? state.reason : "",
    });
  }

  function drawState(changes) {
    const { status, reason, doing, queued } = Object.assign(state, changes);
    const asked = until ? [] : live.approvals.filter((each) => each.session_id === id);
    reconcile(asking, asked, approval);
    reconcile(
      queue,
      [...queued].map(([key, input]) => ({ id: key, input })),
      ({ input }) => h("", said(input), h("small", "Waiting to be read")),
    );
    box.setBusy(status === "running" || status === "paused");
    const isStuck = status === "failed" || (status === "paused" && !asked.length && live.hasLoaded);
    const isWorking = status === "running" && !asked.length; // one answer of several does not end the pause
    const lines = until ? [] : isWorking ? [{ id: "busy", doing }] : isStuck ? [{ id: status, reason }] : [];
    reconcile(standing, lines, (line) =>
      line.id === "busy" ? h(".working", h("span.dot.running"), doing || "Working") : stuck(line),
    );
  }

  function stuck({ id: status, reason }) {
    const goOn = button(status === "failed" ? "Try again" : "Go on", () => api.post(path`/api/sessions/${id}/resume`), {
      look: "primary",
    });
    return h(
      ".stuck",
      h("span.grow", status === "failed" ? "This turn failed." : reason || "This turn is paused."),
      goOn,
    );
  }

  async function send(message, key) {
    if (isCommand(message)) return runCommand(id, message.text);
    if (await commentsOnTask(message)) return;
    const accepted = await api.postPatiently(path`/api/sessions/${id}/messages`, message, key);
    const input = {
      author: "user",
      parts: [{ type: "text", text: message.text || message.files.map((file) => file.name).join(", ") }],
    };
    if (!state.events.some((event) => event.key === accepted.key)) state.queued.set(accepted.key, input);
    drawState({ isAtEnd: true });
  }

  /** While the board's workers have the session, that is the way to reach it. */
  async function commentsOnTask({ text, files }) {
    const number = /^task-(\d+)-/.exec(id)?.[1];
    if (!number || files.length) return false;
    const task = await api.get(path`/api/tasks/${number}`).catch((error) => {
      if (![403, 404].includes(error.status)) throw error;
    });
    if (task?.session !== id || task.status === "done") return false;
    await api.post(path`/api/tasks/${number}/comments`, { text });
    toast(`That is now a comment on task #${number}.`);
    return true;
  }

  // It keeps to the end while the person is there, whatever makes the conversation grow.
  const growth = new ResizeObserver(() => state.isAtEnd && (scroller.scrollTop = scroller.scrollHeight));
  let lastTop = 0;
  scroller.addEventListener("scroll", () => {
    const isNearEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PIXELS;
    if (isNearEnd || scroller.scrollTop < lastTop) state.isAtEnd = isNearEnd;
    lastTop = scroller.scrollTop;
  });
  scroller.addEventListener("click", (event) => event.target.closest("summary") && (state.isAtEnd = false));
  [column, scroller].forEach((each) => growth.observe(each));
  signal.addEventListener("abort", () => growth.disconnect());
  onChange(() => transcript && drawState(), signal);
  loadWhenPossible();
  return element;
}
