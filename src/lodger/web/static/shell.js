// The frame around every view: the places, the sessions, and on a phone the drawer that holds them.

import { path, signOut } from "./lib/api.js";
import { $, button, facts, fill, h, icon, reconcile } from "./lib/dom.js";
import { ago } from "./lib/format.js";
import { countWaiting, live, loadMoreSessions, onChange } from "./lib/live.js";
import { dialog, toast } from "./lib/overlays.js";

// The name, its symbol, the key that follows `g`, and whether it is the owner's alone.
const PLACES = [
  ["Inbox", "inbox", "i", false],
  ["Board", "board", "b", true],
  ["Schedule", "clock", "c", false],
  ["Memory", "book", "m", true],
  ["Skills", "spark", "s", true],
  ["Usage", "chart", "u", false],
];
const THEMES = ["system", "light", "dark"];
const STATES = { running: "At work", paused: "Waiting", failed: "Failed" };

export function shell(root) {
  const places = PLACES.filter(([, , , isOwners]) => !isOwners || live.me.role === "owner");
  const main = h("main", { tabindex: -1 });
  const offline = h(
    ".offline",
    { role: "alert", hidden: true },
    "Lodger is out of reach. This catches up once it is back.",
  );
  const menu = button("Menu", () => setDrawer(true), { symbol: "menu", isBare: true });
  const side = sidebar(places);
  const stage = h(
    ".stage",
    h(".topbar", menu, brand(), h("a.bare", { href: "#/", "aria-label": "New session" }, icon("plus"))),
    offline,
    main,
  );
  fill(
    root,
    h(
      ".frame",
      button("Skip to content", () => main.focus(), { look: "skip" }),
      side,
      h(".scrim", { onclick: () => setDrawer(false) }),
      stage,
    ),
  );

  function setDrawer(isOpen) {
    if (stage.inert === isOpen) return;
    stage.inert = root.classList.toggle("has-drawer", isOpen);
    (isOpen ? $("a", side) : menu).focus();
  }

  onChange(() => {
    offline.hidden = live.isOnline;
    menu.classList.toggle("has-news", countWaiting() > 0);
    navigator.setAppBadge?.(countWaiting()).catch(() => {});
  });
  side.addEventListener("click", (event) => event.target.closest("a") && setDrawer(false));
  matchMedia("(max-width: 760px)").addEventListener("change", () => setDrawer(false));
  listenForKeys(places, () => setDrawer(false));
  return {
    show(view) {
      setDrawer(false);
      main.replaceChildren(view);
      markPlace(side);
      ((matchMedia("(pointer: fine)").matches && $("[autofocus]", view)) || main).focus();
    },
  };
}

const brand = () => h("a.brand", { href: "#/" }, h("img", { src: "/static/icon.svg", alt: "" }), "Lodger");

function sidebar(places) {
  const waiting = h("span.badge");
  const sessions = h(".sessions");
  const more = button("Show more", loadMoreSessions, { look: "quiet" });
  const links = places.map(([name, symbol]) =>
    h("a", { href: `#/${name.toLowerCase()}` }, icon(symbol), name, name === "Inbox" && waiting),
  );
  const side = h(
    "nav.sidebar",
    { "aria-label": "Lodger" },
    h(
      ".row.apart",
      brand(),
      h("a.bare", { href: "#/search", "aria-label": "Search", title: "Search (/)" }, icon("search")),
    ),
    h("a.button.new", { href: "#/" }, icon("plus"), "New session"),
    h(".places", links),
    h("h2", "Sessions"),
    h(".session-list", sessions, more),
    h(
      "footer.row",
      button("Change the theme", nextTheme, { symbol: "moon", isBare: true }),
      button("Keys", () => showKeys(places), { look: "quiet" }),
      h(".grow"),
      button("Sign out", signOut, { symbol: "leave", isBare: true }),
    ),
  );
  onChange(() => {
    waiting.textContent = countWaiting() || "";
    more.hidden = live.sessions.length < live.limit;
    reconcile(
      sessions,
      live.sessions
        .filter((each) => each.head || each.title)
        .map(({ id, title, status, updated }) => ({ id, title, status, age: ago(updated) })),
      sessionLink,
    );
    markPlace(side);
  });
  return side;
}

function sessionLink({ id, title, status, age }) {
  const state =
    STATES[status] && h(`span.dot.${status}`, { role: "img", "aria-label": STATES[status], title: STATES[status] });
  return h("a", { href: path`#/session/${id}` }, h("span.clip", title || "Untitled"), state || h("small", age));
}

function markPlace(side) {
  const here = `${location.hash.replace("#/tree/", "#/session/")}/`;
  for (const link of side.querySelectorAll(".places a, .sessions a"))
    link.ariaCurrent = here.startsWith(`${link.hash}/`) ? "page" : null;
}

function nextTheme() {
  const { dataset } = document.documentElement;
  dataset.theme = THEMES[(THEMES.indexOf(dataset.theme) + 1) % THEMES.length];
  localStorage.setItem("theme", dataset.theme);
  toast(`Theme: ${dataset.theme}`);
}

function listenForKeys(places, onEscape) {
  let previous = "";
  addEventListener("keydown", (event) => {
    const follows = previous;
    previous = event.key;
    if (event.key === "Escape") return onEscape();
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog"))
      return;
    const place = follows === "g" && places.find(([, , key]) => key === event.key)?.[0].toLowerCase();
    const target = place || { n: "", "/": "search" }[event.key];
    if (event.key === "?") showKeys(places);
    if (target === undefined) return;
    event.preventDefault();
    location.hash = `#/${target}`;
  });
}

function showKeys(places) {
  const keys = [
    ["n", "New session"],
    ["/", "Search"],
    ...places.map(([name, , key]) => [`g ${key}`, name]),
    ["Enter", "Send, or steer the work under way"],
    ["Alt+Enter", "Send once the turn has ended"],
    ["Shift+Enter", "A new line"],
    ["Esc", "Leave the message box"],
    ["Shift+← →", "Move a card of the board"],
  ];
  dialog("Keys", facts(keys.map(([key, does]) => [h("kbd", key), does])));
}
