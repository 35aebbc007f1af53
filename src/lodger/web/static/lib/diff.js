// A unified diff, drawn.

import { h } from "./dom.js";
import { visible } from "./format.js";

export function diff(text, mostLines = 2000) {
  const lines = visible(text).replace(/\n$/, "").split("\n");
  const rows = [];
  let number = 0;
  for (let at = 0; at < Math.min(lines.length, mostLines); at++) {
    const line = lines[at];
    if (line.startsWith("--- ") && lines[at + 1]?.startsWith("+++ ") && lines[at + 2]?.startsWith("@@")) {
      rows.push(h(".diff-file", lines[++at].slice(4)));
    } else if (line.startsWith("diff --git ")) {
      number = 0;
      rows.push(h(".diff-gap", line));
    } else if (line.startsWith("@@")) {
      number = Number(/\+(\d+)/.exec(line)?.[1] ?? 0);
      if (!rows.at(-1)?.matches(".diff-file")) rows.push(h(".diff-gap", "⋯"));
    } else if (!line.startsWith("\\")) {
      const tag = { "+": "ins", "-": "del" }[line[0]] ?? "span";
      rows.push(h(`${tag}.diff-line`, { "data-number": tag === "del" || !number ? "" : number++ }, line));
    }
  }
  const more = lines.length > mostLines && h(".diff-gap", `${lines.length - mostLines} more lines`);
  return h(".diff", { tabindex: 0 }, h(".diff-lines", rows, more));
}

export function diffSize(text) {
  const body = text.replace(/^--- .*\n\+\+\+ .*\n(?=@@)/gm, "");
  const lines = (mark) => body.split("\n").filter((line) => line.startsWith(mark)).length;
  return h("span.diff-size", h("ins", `+${lines("+")}`), h("del", `−${lines("-")}`));
}
