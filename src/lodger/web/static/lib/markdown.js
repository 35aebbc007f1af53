// The Markdown that models write, as elements. HTML in it is text, and an image is a link, so nothing is ever loaded.

import { diff } from "./diff.js";
import { button, h, table } from "./dom.js";
import { visible } from "./format.js";

const DEEPEST = 8;
const FENCE = /^( {0,3})(`{3,}(?!.*`)|~{3,}) *(\S*)/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})([-*+]|\d{1,9}[.)])( {1,4}|$)/;
const DIVIDER = /^(?=.*\|)(?=.*-)[ |:-]+$/;
// Every span is bounded, so that no text can take long.
const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<!`)(?<ticks>`{1,5})(?<code>[^`].{0,2000}?)(?<!`)\k<ticks>(?!`)/,
    /(?<image>!?)\[(?<label>[^[\]]{0,500})\]\(<?(?<target>(?:[^\s()<>]|\([^\s()]{0,200}\)){1,2000})>?(?: "[^"]{0,200}")?\)/,
    /<(?<bracketed>https?:\/\/[^\s<>]{1,2000})>/,
    /(?<bare>https?:\/\/[^\s<>"`]{0,2000}[^\s<>"`.,;:!?')\]*])/,
    /\*\*(?<strong>[^\s*].{0,1000}?|\*[^*]{1,1000}\*)(?<!\s)\*\*(?!\*)/,
    /(?<![\w*])(?<mark>[*_])(?<emphasis>[^\s*_][^\n]{0,500}?)(?<![\s*_])\k<mark>(?![\w*])/,
    /~~(?<struck>[^~]{1,1000})~~/,
  ]
    .map((each) => each.source)
    .join("|"),
  "gs",
);

export const markdown = (text) => h(".prose", blocks(text.split(/\r?\n/), 0));

function codeBlock(text, language) {
  if (language === "diff") return h(".code", diff(text));
  const copy = button("Copy", () => navigator.clipboard.writeText(text), { symbol: "copy", isBare: true });
  return h(".code", h("pre", { tabindex: 0 }, visible(text)), navigator.clipboard && copy);
}

/** Each reader takes the lines and a position, and gives an element and the position after it, or nothing. */
function blocks(lines, depth) {
  const readers = depth < DEEPEST ? [fenced, heading, rule, quote, list, pipeTable, paragraph] : [paragraph];
  const elements = [];
  for (let at = 0; at < lines.length;) {
    let read = lines[at].trim() ? null : [null, at + 1];
    for (const reader of readers) read ??= reader(lines, at, depth);
    elements.push(read[0]);
    at = read[1];
  }
  return elements;
}

function until(lines, at, isEnd) {
  while (at < lines.length && !isEnd(lines[at], at)) at++;
  return at;
}

function fenced(lines, at) {
  const [, indent, fence, language] = FENCE.exec(lines[at]) ?? [];
  if (!fence) return null;
  const end = until(lines, at + 1, (line) => line.trim().startsWith(fence) && /^(`+|~+)$/.test(line.trim()));
  const code = lines.slice(at + 1, end).map((line) => (line.startsWith(indent) ? line.slice(indent.length) : line));
  return [codeBlock(code.join("\n"), language), end + 1];
}

function heading(lines, at) {
  const [, marks, text] = HEADING.exec(lines[at]) ?? [];
  return marks && [h(`h${Math.min(marks.length + 1, 6)}`, inline(text)), at + 1];
}

const rule = (lines, at) => (lines[at].length < 200 && RULE.test(lines[at]) ? [h("hr"), at + 1] : null);

function quote(lines, at, depth) {
  const end = until(lines, at, (line) => !QUOTE.test(line));
  const inner = lines.slice(at, end).map((line) => line.replace(QUOTE, ""));
  return end > at ? [h("blockquote", blocks(inner, depth + 1)), end] : null;
}

function list(lines, at, depth) {
  const first = ITEM.exec(lines[at]);
  if (!first) return null;
  const isNumbered = (item) => /\d/.test(item[2]);
  const items = [];
  for (let item; (item = ITEM.exec(lines[at] ?? "")) && isNumbered(item) === isNumbered(first);) {
    const indent = (line) => line.length - line.trimStart().length;
    const end = until(lines, at + 1, (line) => line.trim() && indent(line) < item[1].length + 2);
    const inner = lines
      .slice(at, end)
      .map((line, n) => line.slice(n ? Math.min(indent(line), item[0].length) : item[0].length));
    inner[0] = inner[0].replace(/^\[([ xX])\] /, (_, mark) => (mark === " " ? "☐ " : "☑ "));
    items.push(h("li", blocks(inner, depth + 1)));
    at = end;
  }
  return [isNumbered(first) ? h("ol", { start: parseInt(first[2]) }, items) : h("ul", items), at];
}

const isTable = (lines, at) => lines[at].includes("|") && DIVIDER.test(lines[at + 1] ?? "");

function pipeTable(lines, at) {
  if (!isTable(lines, at)) return null;
  const cells = (line) =>
    line
      .trim()
      .replace(/^\||(?<!\\)\|$/g, "")
      .split(/(?<!\\)\|/)
      .map((cell) => cell.trim());
  const sides = cells(lines[at + 1]).map((cell) =>
    cell.endsWith(":") ? (cell.startsWith(":") ? "middle" : "right") : "",
  );
  const row = (line) => cells(line).map((cell) => inline(cell.replaceAll("\\|", "|")));
  const end = until(lines, at + 2, (line) => !line.includes("|"));
  return [table(row(lines[at]), lines.slice(at + 2, end).map(row), sides), end];
}

function paragraph(lines, at) {
  const starts = (line) => [FENCE, HEADING, QUOTE, ITEM].some((each) => each.test(line));
  const end = until(lines, at + 1, (line, n) => !line.trim() || starts(line) || isTable(lines, n));
  return [h("p", inline(lines.slice(at, end).join("\n"))), end];
}

function inline(text, depth = 0) {
  if (depth > DEEPEST) return text;
  const parts = [];
  let at = 0;
  for (const found of text.matchAll(INLINE)) {
    parts.push(text.slice(at, found.index), span(found.groups, depth + 1) ?? found[0]);
    at = found.index + found[0].length;
  }
  return [parts, text.slice(at)];
}

function span({ escaped, code, image, label, target, bracketed, bare, strong, emphasis, struck }, depth) {
  if (code) return h("code", visible(code));
  if (target) return link(target, image ? `Image: ${label || target}` : inline(label || target, DEEPEST));
  if (bracketed ?? bare) return link(bracketed ?? bare, bracketed ?? bare);
  if (strong) return h("strong", inline(strong, depth));
  if (emphasis) return h("em", inline(emphasis, depth));
  return struck ? h("del", inline(struck, depth)) : escaped;
}

/** Any other kind of address stays as it was written. */
function link(target, label) {
  if (!/^(https?:\/\/|mailto:)/i.test(target)) return null;
  const element = h("a", { href: target, title: target, target: "_blank", rel: "noopener noreferrer" }, label);
  for (const inner of element.querySelectorAll("a")) inner.replaceWith(...inner.childNodes); // it would take the click
  return element;
}
