// Every branch of a session, drawn as lanes beside its prompts and replies.

import { api, path } from "../lib/api.js";
import { button, empty, fill, h, pill, svg } from "../lib/dom.js";
import { persist } from "../lib/live.js";
import { runCommand } from "./commands.js";
import { header, unshown } from "./header.js";

const [ROW, LANE, MOST_LANES, MOST_ROWS] = [40, 18, 8, 400];

export function tree([id], signal) {
  const bar = header(id, "tree", signal);
  const column = h(".column");
  const scroller = h(".messages", column);

  async function load() {
    const [points, branch] = await Promise.all([
      api.list(path`/api/sessions/${id}/tree`, signal),
      api.get(path`/api/sessions/${id}/branch?limit=1`, signal),
    ]);
    const shown = (points.length > MOST_ROWS ? outline(points) : points).slice(-MOST_ROWS);
    const about = `Choose a point to go on from there. Nothing is lost.${shown.length < points.length ? " This long session is shown in outline." : ""}`;
    bar.show(branch.session);
    fill(column, points.length ? [h("p.muted", about), graph(id, shown)] : empty("tree", "Nothing has been said yet"));
    scroller.scrollTop = scroller.scrollHeight;
  }

  persist(load, (error) => fill(column, unshown(error)), signal);
  return h(".chat", bar.element, scroller);
}

/** The prompts, the labels, and the replies at which a branch parts or ends. */
function outline(points) {
  const children = Map.groupBy(points, (point) => point.parent);
  const nearest = new Map([[0, 0]]);
  return points.flatMap((point) => {
    const isKept = point.kind === "prompt" || point.label || children.get(point.seq)?.length !== 1;
    nearest.set(point.seq, isKept ? point.seq : nearest.get(point.parent));
    return isKept ? [{ ...point, parent: nearest.get(point.parent) }] : [];
  });
}

/** The present branch has the first lane. Any other keeps its parent's, or takes one that is free by then. */
function placed(points) {
  const places = new Map();
  const busyUntil = [];
  const continued = new Set();
  points.forEach((point, row) => {
    const from = places.get(point.parent);
    let lane = point.is_on_branch
      ? 0
      : from?.lane > 0 && !continued.has(point.parent) && busyUntil[from.lane] === from.row
        ? from.lane
        : null;
    for (let free = 1; lane === null; free++)
      if (free === MOST_LANES || (busyUntil[free] ?? -2) < (from?.row ?? -1)) lane = free;
    if (lane === from?.lane) continued.add(point.parent);
    busyUntil[lane] = row;
    places.set(point.seq, { row, lane, from });
  });
  return places;
}

function graph(id, points) {
  const places = placed(points);
  const x = ({ lane }) => 10 + lane * LANE;
  const y = ({ row }) => ROW / 2 + row * ROW;
  const width = Math.max(...[...places.values()].map(x)) + 14;
  const here = points.findLast((point) => point.is_on_branch);
  const look = (point) => `${point.kind}.${point.is_on_branch ? "on" : "off"}`;
  const edges = points.map((point) => {
    const [to, from] = [places.get(point.seq), places.get(point.seq).from];
    const bend =
      from &&
      `M${x(from)} ${y(from)}C${x(from)} ${y(from) + ROW / 2} ${x(to)} ${y(from) + ROW / 4} ${x(to)} ${y(from) + ROW * 0.8}`;
    return from && svg(`path.${look(point)}`, { d: `${bend}V${y(to)}` });
  });
  const dots = points.map((point) =>
    svg(`circle.${look(point)}`, {
      cx: x(places.get(point.seq)),
      cy: y(places.get(point.seq)),
      r: point.kind === "prompt" ? 5.5 : 4,
    }),
  );
  const rows = points.map((point) => {
    const content = [
      point.label && pill(point.label, "warn"),
      h("span.clip", point.text),
      point === here && pill("here", "good"),
    ];
    return button(content, () => runCommand(id, `/tree ${point.seq}`), { look: look(point) });
  });
  const lanes = svg("svg", { width, height: points.length * ROW, "aria-hidden": "true" }, edges, dots);
  return h(".tree", { "--row": `${ROW}px` }, lanes, h(".points", rows));
}
