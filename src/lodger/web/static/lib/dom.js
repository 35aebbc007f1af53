// Building elements. A string is always text: nothing here parses markup.

export const $ = (selector, within = document) => within.querySelector(selector);

/** `h("button.primary", { onclick }, "Send")`. The attributes are optional, and children that are false are left out. */
export const h = (name, ...children) => built("http://www.w3.org/1999/xhtml", name, children);

export const svg = (name, ...children) => built("http://www.w3.org/2000/svg", name, children);

function built(namespace, selector, children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag || "div");
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity))
    if (child != null && child !== false && child !== "") element.append(child);
  return element;
}

/** Shows a list, and leaves alone the elements of items that have not changed, with their focus and what was typed. */
export function reconcile(parent, items, render) {
  const before = new Map([...parent.children].map((node) => [node.dataset.id, node]));
  const focused = [...parent.children].find((node) => node.contains(document.activeElement));
  const nodes = items.map((item) => {
    const shown = JSON.stringify(item);
    if (before.get(item.id)?.shown === shown) return before.get(item.id);
    const node = Object.assign(render(item), { shown });
    node.dataset.id = item.id;
    return node;
  });
  const kept = new Set(nodes);
  for (const node of [...parent.children]) if (!kept.has(node)) node.remove();
  let next = parent.firstElementChild;
  for (const node of nodes) node === next ? (next = next.nextElementSibling) : parent.insertBefore(node, next);
  const successor = focused && nodes.find((node) => node.dataset.id === focused.dataset.id);
  if (successor && !successor.contains(document.activeElement))
    ($("a, button, summary", successor) ?? successor).focus();
}

/** Runs the action, unless the element is still busy with an earlier one. */
export async function whileBusy(element, action) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  try {
    await action();
  } finally {
    element.ariaBusy = "false";
  }
}

/** It can't be pressed again while its action runs. */
export function button(label, action, { look = "", symbol, isBare = false } = {}) {
  const onclick = () => whileBusy(element, action);
  const named = isBare && { "aria-label": label, title: label };
  const element = h(
    `button.${look}${isBare ? ".bare" : ""}`,
    { type: "button", onclick, ...named },
    symbol && icon(symbol),
    !isBare && label,
  );
  return element;
}

export const pill = (text, tone = "") => h(`span.pill.${tone}`, text);

const TONES = {
  busy: ["running"],
  good: ["done", "made", "active", "silent"],
  warn: ["paused", "held", "review", "missed"],
  bad: ["failed", "blocked"],
};

/** For a session, a task, a job, a run or a change. */
export const statusPill = (status) =>
  pill(
    status,
    Object.keys(TONES).find((tone) => TONES[tone].includes(status)),
  );

export const empty = (symbol, title, text) => h(".empty", icon(symbol), h("h2", title), text && h("p", text));

/** Each pair is a name and its value. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );

/** `sides` aligns each column: "middle", "right" or neither. */
export function table(columns, rows, sides = []) {
  const row = (tag, cells) =>
    h(
      "tr",
      cells.map((cell, n) => h(`${tag}.${sides[n] ?? ""}`, cell)),
    );
  const body = rows.map((cells) => row("td", cells));
  return h(".scroll", { tabindex: 0 }, h("table", h("thead", row("th", columns)), h("tbody", body)));
}

/** A view's frame. */
export function page(title, { about, actions, look = "" }, ...content) {
  document.title = `${title} · Lodger`;
  const heading = h("header.page-head", h("", h("h1", title), about && h("p", about)), h(".row", actions));
  return h(`.page.${look}`, h(".page-body", heading, content));
}

const ICONS = {
  alert: "M12 4 2.5 20h19zM12 10v4M12 17v.01",
  board: "M4 4h4v16H4zM10 4h4v10h-4zM16 4h4v13h-4z",
  book: "M5 19V5a2 2 0 0 1 2-2h12v14H7a2 2 0 0 0 0 4h12M9 7h6",
  chart: "M4 20h16M7 16v-5M12 16V5M17 16V9",
  chat: "M4 5h16v11H9l-5 4z",
  check: "m5 12.5 4.5 4.5L19 7",
  chevron: "m9 6 6 6-6 6",
  clip: "m19 11-7.5 7.5a4.5 4.5 0 0 1-6.5-6.5l7.5-7.5a3 3 0 0 1 4.5 4.5l-7.5 7.5a1.4 1.4 0 0 1-2-2L14 8",
  clock: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7v5l3 2",
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  menu: "M4 7h16M4 12h16M4 17h16",
  moon: "M20 14.5A8 8 0 0 1 9.5 4 8 8 0 1 0 20 14.5",
  pen: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  plug: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  plus: "M12 5v14M5 12h14",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M16 16l4.5 4.5",
  send: "M12 19V5M6 11l6-6 6 6",
  spark: "M12 3l2 7 7 2-7 2-2 7-2-7-7-2 7-2z",
  stop: "M7 7h10v10H7z",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  tree: "M7 4v16M7 15c0-4 10-2 10-7V6M7 4h.01M17 5h.01",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
