// A subagent at work, inside the card of the call that began it. It is polled, which leaves the connections to streams.

import { api, path } from "../lib/api.js";
import { fill, h, statusPill } from "../lib/dom.js";
import { poll } from "../lib/live.js";
import { Transcript } from "./transcript.js";

const LATEST = 40;

/** For `Transcript`. */
export const childrenOf = (parent, signal) => (card) => watch(`${parent}.${card.call.id}`, card, signal);

function watch(id, card, signal) {
  const transcript = new Transcript(childrenOf(id, signal));
  const heading = h(".row.apart");
  const ended = new AbortController();
  let [cursor, misses] = [0, 0];

  async function look() {
    if (!card.details.open) return;
    const branch = await api.get(path`/api/sessions/${id}/branch?limit=${LATEST}`, signal).catch((error) => {
      if (error.status !== 404) throw error;
      if (card.result && ++misses > 10) ended.abort(); // its call was refused
    });
    if (!branch) return;
    const { status, head } = branch.session;
    const isOver = !["running", "paused"].includes(status) && branch.items.some((event) => event.type === "turn_ended");
    for (const event of branch.items) if (event.seq > cursor) transcript.add(event, cursor > 0);
    const state = isOver || status === "paused" ? status : "running";
    if (head !== cursor) fill(heading, statusPill(state), h("a", { href: path`#/session/${id}` }, "Open its session"));
    cursor = head;
    if (isOver) ended.abort();
  }

  poll(look, 1000, AbortSignal.any([signal, ended.signal]));
  return h(".subagent", heading, transcript.element);
}
