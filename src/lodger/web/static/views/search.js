// Finding what was said, in any session.

import { api, path } from "../lib/api.js";
import { empty, fill, h, page } from "../lib/dom.js";
import { moment } from "../lib/format.js";

const TYPING_MS = 200;

export function search([words = ""], signal) {
  const input = h("input.large", {
    type: "search",
    value: words,
    autofocus: true,
    maxlength: 1000,
    "aria-label": "Search",
    placeholder: "Words that were said",
  });
  const results = h(".stack.tight");
  let timer;

  async function look() {
    const query = input.value.trim();
    if (signal.aborted) return;
    history.replaceState(null, "", path`#/search/${query}`);
    const hits = query ? await api.list(path`/api/search?q=${query}&limit=50`, signal) : [];
    if (query !== input.value.trim()) return;
    fill(
      results,
      hits.map((each) => hit(each, query)),
      query && !hits.length && empty("search", "Nothing matches", "Every word must occur. Try fewer."),
    );
  }

  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(look, TYPING_MS);
  });
  if (words) look();
  return page("Search", {}, input, results);
}

function hit({ id, seq, title, time, speaker, excerpt }, query) {
  const words = query.match(/[\p{L}\p{N}]+/gu) ?? ["$^"];
  const marked = excerpt
    .split(new RegExp(`(${words.join("|")})`, "iu"))
    .map((piece, n) => (n % 2 ? h("mark", piece) : piece));
  const heading = h(".row.apart", h("b.clip", title || "Untitled"), h("small", moment(time)));
  return h("a.tile", { href: path`#/session/${id}/${seq}` }, heading, h("p", `${speaker}: `, marked));
}
