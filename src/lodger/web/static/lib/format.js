// Numbers, times and calls in words.

const TELLING = ["command", "pattern", "path", "prompt", "plan", "url", "query", "code", "title", "question", "text"];
const HIDDEN =
  /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

export const count = (number) =>
  new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format(number);

export const dollars = (cost) => `$${cost.toFixed(cost && cost < 0.1 ? 3 : 2)}`;

export const percent = (part, whole) => `${whole ? Math.round((100 * part) / whole) : 0}%`;

export const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function ago(seconds) {
  const minutes = Math.floor((Date.now() / 1000 - seconds) / 60);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h`;
  return new Date(seconds * 1000).toLocaleDateString([], { month: "short", day: "numeric" });
}

/** Spells out the characters that would hide or reorder what a person is to judge. */
export const visible = (text) =>
  text.replaceAll("\r\n", "\n").replace(HIDDEN, (each) => {
    const hex = each.codePointAt(0).toString(16);
    return hex.length > 4 ? `\\u{${hex}}` : `\\u${hex.padStart(4, "0")}`;
  });

export const textOf = (message) =>
  message.parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");

/** The call inside a `use_tool`. */
export function unwrapped(call) {
  const { name, arguments: inner } = call.arguments;
  const isWrapped = call.name === "use_tool" && typeof name === "string";
  return isWrapped ? { ...call, name, arguments: inner?.constructor === Object ? inner : {} } : call;
}

/** The argument that says most. */
export function gist(call) {
  const main = TELLING.map((name) => call.arguments[name]).find((value) => typeof value === "string");
  return visible((main ?? (Object.keys(call.arguments).length ? JSON.stringify(call.arguments) : "")).slice(0, 300));
}
