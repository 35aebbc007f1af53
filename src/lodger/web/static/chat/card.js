// One call of a tool. What it holds is drawn when it is first opened.

import { diff, diffSize } from "../lib/diff.js";
import { fill, h, icon } from "../lib/dom.js";
import { gist, textOf, visible } from "../lib/format.js";
import { markdown } from "../lib/markdown.js";

const LIVE_CHARACTERS = 4000;
const SHORT_DIFF = 2500;
const STATES = { pending: "Not begun", running: "Running", waiting: "Waiting for you", done: "Done", failed: "Failed" };

export class Card {
  constructor(call, watchChild) {
    Object.assign(this, { call, watchChild, result: null, child: null });
    this.summary = h("summary");
    this.body = h(".card-body");
    this.nested = h(".nested");
    this.output = h("pre.live");
    this.details = h("details", { ontoggle: () => this.draw() }, this.summary, this.body);
    this.element = h(".call", this.details, this.output, this.nested);
    this.mark("pending");
  }

  get isSubagent() {
    return this.call.name === "task" && Boolean(this.call.arguments.prompt);
  }

  start(call, isLive) {
    this.call = call;
    this.details.open ||= isLive && this.isSubagent;
    this.mark("running");
  }

  hear(text) {
    if (this.isSubagent) return;
    this.output.textContent = (this.output.textContent + visible(text)).slice(-LIVE_CHARACTERS);
    this.output.scrollTop = this.output.scrollHeight;
  }

  finish(result) {
    const { diff: changes, display } = result.details;
    this.result = result;
    this.output.textContent = "";
    this.details.open ||= Boolean(display || media(result).length || (changes && changes.length < SHORT_DIFF));
    this.mark(result.is_error ? "failed" : "done");
  }

  mark(state) {
    const changes = this.result?.details.diff;
    const symbol = { done: "check", failed: "close", waiting: "alert" }[state];
    const sign = h("span.sign", { role: "img", "aria-label": STATES[state] }, symbol && icon(symbol));
    this.element.dataset.state = state;
    fill(
      this.summary,
      sign,
      h("b", visible(this.call.name)),
      h("code.clip", gist(this.call)),
      typeof changes === "string" && diffSize(changes),
      icon("chevron"),
    );
    this.draw();
  }

  draw() {
    if (!this.details.open) return;
    if (this.isSubagent) {
      this.child ??= this.watchChild(this);
      if (!this.child.isConnected) fill(this.body, this.child);
      if (this.result?.is_error) fill(this.body, this.child, h("pre", visible(textOf(this.result))));
    } else {
      fill(this.body, this.result ? outcome(this.call, this.result) : argumentsOf(this.call));
    }
  }
}

function outcome(call, result) {
  const { diff: changes, display } = result.details;
  if (changes && typeof changes === "string") return diff(changes);
  if (display && typeof display === "string") return markdown(display);
  return [
    argumentsOf(call),
    textOf(result) && h("pre.result", { tabindex: 0 }, visible(textOf(result))),
    media(result),
  ];
}

/** All of them, since a person may be about to approve just these. */
export function argumentsOf(call) {
  const { edits, ...others } = call.arguments;
  const isEdit = (each) =>
    typeof each?.old_text === "string" && typeof each.new_text === "string" && Object.keys(each).length === 2;
  const hasEdits = call.name === "edit" && Array.isArray(edits) && edits.every(isEdit);
  const marked = (mark, text) => text.split("\n").map((line) => mark + line);
  const rows = Object.entries(hasEdits ? others : call.arguments).map(([name, value]) => [
    h("dt", visible(name)),
    h("dd", h("pre", visible(typeof value === "string" ? value : JSON.stringify(value, null, 2)))),
  ]);
  const changes =
    hasEdits &&
    edits.map((each) => diff([...marked("-", each.old_text), ...marked("+", each.new_text)].join("\n"), Infinity));
  return [rows.length > 0 && h("dl.arguments", rows), changes];
}

export function media(message) {
  return message.parts.flatMap((part) => {
    if (part.type === "document") return [h("span.chip", icon("clip"), part.name)];
    const isPicture = part.type === "image" && /^image\/(png|jpeg|gif|webp)$/.test(part.media_type);
    return isPicture
      ? [h("img.picture", { src: `data:${part.media_type};base64,${part.data}`, alt: "A picture" })]
      : [];
  });
}
