// A session's events and deltas, as a conversation.

import { fill, h, icon } from "../lib/dom.js";
import { moment, textOf, unwrapped } from "../lib/format.js";
import { markdown } from "../lib/markdown.js";
import { Card, media } from "./card.js";

const LONG_MESSAGE = 1500;
const BY_OTHERS = { board: "From the board", lodger: "A note for the model" };

export class Transcript {
  /** `watchChild(card)` gives an element that shows a subagent. */
  constructor(watchChild) {
    this.element = h(".transcript");
    this.watchChild = watchChild;
    this.cards = new Map();
    this.draft = null;
  }

  /** An event that is not `isLive` is one of the past. */
  add(event, isLive) {
    switch (event.type) {
      case "input":
        return this.show(event, said(event));
      case "reply":
        this.dropDraft();
        this.show(event, reply(event));
        return event.parts.filter((part) => part.type === "call").forEach((call) => this.card(unwrapped(call)));
      case "tool_started":
        return this.card(event.call).start(event.call, isLive);
      case "asked":
        return this.card({ ...event.call, id: event.via || event.call.id }).mark("waiting");
      case "tool_result":
        return this.card({ id: event.call_id, name: event.name, arguments: {} }).finish(event);
      case "model_failed":
        return this.dropDraft();
      case "compacted":
        return this.show(event, aside("Earlier messages were summarised", markdown(event.summary)));
      case "turn_ended":
        this.dropDraft();
        return event.status !== "done" && this.show(event, h(`p.mark.${event.status}`, event.error ?? "Stopped"));
    }
  }

  addDelta(delta) {
    if (delta.type === "tool_output") this.cards.get(delta.call_id)?.hear(delta.text);
    if (delta.type === "notice" && delta.text) this.show({}, h("p.mark", delta.text));
    if (delta.type !== "text_delta") return;
    this.draft ??= { text: "", element: this.element.appendChild(h(".reply.draft")), timer: null };
    const { draft } = this;
    draft.text += delta.text;
    // The longer it is, the less often it is laid out again.
    draft.timer ??= setTimeout(
      () => {
        draft.timer = null;
        fill(draft.element, markdown(draft.text));
      },
      30 + draft.text.length / 200,
    );
  }

  /** Goes on with the reply that another was showing. */
  takeDraft({ draft }) {
    this.draft = draft;
    if (draft) this.element.append(draft.element);
  }

  dropDraft() {
    this.draft?.element.remove();
    this.draft = null;
  }

  show(event, element) {
    if (!element) return;
    if (event.seq) element.dataset.seq = event.seq;
    this.element.insertBefore(element, this.draft?.element ?? null);
  }

  /** The id of a call that a tool made is that tool's, a dot and more. */
  card(call) {
    if (!this.cards.has(call.id)) {
      const card = new Card(call, this.watchChild);
      const outer = this.cards.get(call.id.slice(0, Math.max(call.id.lastIndexOf("."), 0)));
      this.cards.set(call.id, card);
      outer ? outer.nested.append(card.element) : this.show({}, card.element);
    }
    return this.cards.get(call.id);
  }
}

export function said(input) {
  const text = textOf(input);
  if (input.automatic || input.delivery === "quiet")
    return aside(BY_OTHERS[input.author] ?? `From ${input.author}`, h("pre", text));
  const from =
    BY_OTHERS[input.author] ??
    (input.author.startsWith("job:") ? "From the schedule" : input.author !== "user" && input.author);
  const rest = text.length > LONG_MESSAGE && aside("The rest", h("p", text.slice(LONG_MESSAGE)));
  const bubble = h(
    ".bubble",
    { title: input.time ? moment(input.time) : null },
    media(input),
    h("p", text.slice(0, LONG_MESSAGE)),
    rest,
  );
  return h(".said", from && h("small", from), bubble);
}

function reply(event) {
  const thoughts = event.parts.flatMap((part) => (part.type === "reasoning" && part.text.trim() ? [part.text] : []));
  const text = textOf(event).trim();
  if (!text && !thoughts.length) return null;
  return h(".reply", thoughts.length > 0 && aside("Thinking", markdown(thoughts.join("\n\n"))), text && markdown(text));
}

const aside = (title, content) => h("details.aside", h("summary", icon("chevron"), title), content);
