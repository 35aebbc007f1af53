// Following a session's stream. After any break it goes on from the last event, so none is missed or repeated.

import { path, request } from "../lib/api.js";
import { poll } from "../lib/live.js";

const SILENCE_MS = 40_000; // the server speaks at least every 15 s
const RETRY_MS = 1000;

/** `onBreak` is told when deltas may have been missed. */
export function follow(id, after, { onNews, onBreak, onGone }, signal) {
  async function listen() {
    // A browser has few connections to one host, so tabs that are out of view do without.
    if (document.hidden) return;
    const hangUp = new AbortController();
    const over = AbortSignal.any([signal, hangUp.signal]);
    let silence = setTimeout(() => hangUp.abort(), SILENCE_MS);
    document.addEventListener("visibilitychange", () => document.hidden && hangUp.abort(), { signal: over });
    try {
      const response = await request("GET", path`/api/sessions/${id}/stream?after=${after}`, { signal: over });
      for await (const line of linesOf(response)) {
        clearTimeout(silence);
        silence = setTimeout(() => hangUp.abort(), SILENCE_MS);
        if (signal.aborted || !line.startsWith("data: ")) continue;
        const news = JSON.parse(line.slice(6));
        after = news.seq ?? after;
        onNews(news);
      }
    } catch (error) {
      if (error.status === 404) onGone();
      else if (!over.aborted) throw error;
    } finally {
      clearTimeout(silence);
      hangUp.abort();
      if (!signal.aborted) onBreak();
    }
  }
  poll(listen, RETRY_MS, signal);
}

async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done;) {
    const lines = piece.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    yield* lines;
  }
}
