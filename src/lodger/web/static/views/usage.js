// Spending and cache hits, by day, by model and by session.

import { api, inOrder, path } from "../lib/api.js";
import { button, empty, fill, h, page, table } from "../lib/dom.js";
import { count, dollars, percent } from "../lib/format.js";
import { live, loaded } from "../lib/live.js";

const PERIODS = [7, 30, 90];
const COLOURS = 5; // the last is shared by all the smaller models

export function usage(_, signal) {
  const body = h(".stack.loose");
  const periods = PERIODS.map((days) => button(`${days} days`, () => load(days)));

  const load = inOrder(
    (days) => Promise.all([api.get(`/api/usage?days=${days}`, signal), loaded]), // the sessions, for their titles
    ([ledger], days) => {
      periods.forEach((each, n) => (each.ariaPressed = String(PERIODS[n] === days)));
      fill(body, ledger.items.length ? report(ledger) : empty("chart", `Nothing was used in ${days} days`));
    },
  );

  load(30);
  return page("Usage", { actions: h(".tabs", periods) }, body);
}

function total(entries) {
  const sum = (of) => entries.reduce((all, entry) => all + (of(entry) ?? 0), 0);
  const [cost, input, output, cached] = ["cost", "input", "output", "cache_read"].map((name) =>
    sum((entry) => entry.usage[name]),
  );
  return {
    cost,
    input,
    output,
    cached,
    tokens: input + output,
    requests: sum((entry) => entry.requests),
    unpriced: sum((entry) => entry.unpriced),
  };
}

/** Dearest first. */
function totalsBy(entries, name) {
  const groups = [...Map.groupBy(entries, (entry) => entry[name])].map(([key, some]) => ({ key, ...total(some) }));
  return groups.sort((a, b) => b.cost - a.cost || b.tokens - a.tokens);
}

function report({ days, items }) {
  const [all, models, byDay] = [total(items), totalsBy(items, "model"), Map.groupBy(items, (entry) => entry.day)];
  const [measure, spelt] = all.cost ? ["cost", dollars] : ["tokens", count];
  const colour = (model) =>
    Math.min(
      models.findIndex((each) => each.key === model),
      COLOURS - 1,
    );
  const spending = days.map((day) => {
    const own = totalsBy(byDay.get(day) ?? [], "model").sort((a, b) => colour(a.key) - colour(b.key));
    return { day, parts: own.map((each) => ({ name: each.key, colour: colour(each.key), value: each[measure] })) };
  });
  const hits = days.map((day) => {
    const { input, cached } = total(byDay.get(day) ?? []);
    return { day, parts: input ? [{ name: "From the cache", colour: 0, value: cached / input }] : [] };
  });
  const legend = h(
    ".row.wrap.legend",
    models
      .slice(0, COLOURS)
      .map(({ key }, n) =>
        h("small.row", h(`i.colour-${n}`), n === COLOURS - 1 && models.length > COLOURS ? "Others" : key),
      ),
  );
  const figures = {
    Spent: dollars(all.cost),
    Requests: count(all.requests),
    Tokens: count(all.tokens),
    "From the cache": percent(all.cached, all.input),
  };
  return [
    h(
      ".figures",
      Object.entries(figures).map(([name, value]) => h(".panel", h("small", name), h("b", value))),
    ),
    all.unpriced > 0 &&
      h("p.muted", `Requests that the cost leaves out, since their price is unknown: ${count(all.unpriced)}.`),
    chart(all.cost ? "Spending by day" : "Tokens by day", spending, spelt, legend),
    chart("Input read from the cache", hits, (share) => percent(share, 1), null, 1),
    breakdown("By model", models, (key) => key),
    breakdown("Dearest sessions", totalsBy(items, "session").slice(0, 10), sessionName),
  ];
}

/** A round number, at least this high, whose half is round too. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * [1, 2, 3, 4, 5, 6, 8, 10].find((step) => step * unit >= value);
}

function chart(title, columns, spelt, legend, top) {
  const height = ({ parts }) => parts.reduce((sum, part) => sum + part.value, 0);
  const most = top ?? ceiling(Math.max(...columns.map(height)));
  const date = (day) => new Date(`${day}T12:00`).toLocaleDateString([], { month: "short", day: "numeric" });
  const bar = ({ day, parts }) => {
    const label = [date(day), ...parts.map((part) => `${part.name}: ${spelt(part.value)}`)].join("\n");
    const pieces = parts.map((part) => h(`i.colour-${part.colour}`, { "--height": `${(100 * part.value) / most}%` }));
    return h(
      ".bar",
      { title: label, role: parts.length ? "img" : null, "aria-label": parts.length ? label : null },
      pieces,
    );
  };
  const dates = [0, columns.length >> 1, columns.length - 1].map((n) => h("small", date(columns[n].day)));
  const scale = h(
    ".scale",
    [most, most / 2, 0].map((value) => h("small", spelt(value))),
  );
  return h(
    "figure.panel.stack",
    h("figcaption", h("h3", title)),
    h(".chart", scale, h(".bars", columns.map(bar)), h(".dates", dates)),
    legend,
  );
}

function breakdown(title, groups, name) {
  const row = (each) => [
    name(each.key),
    count(each.requests),
    count(each.tokens),
    percent(each.cached, each.input),
    dollars(each.cost),
  ];
  return h(
    "section.panel.stack.numbers",
    h("h3", title),
    table(["", "Requests", "Tokens", "Cached", "Cost"], groups.map(row)),
  );
}

function sessionName(id) {
  const own = live.sessions.find((each) => each.id === id); // another person's can't be opened
  return own ? h("a", { href: path`#/session/${id}` }, own.title || id) : id || "Deleted sessions";
}
