// The scheduled jobs, each with its runs.

import { api, inOrder, newKey, path } from "../lib/api.js";
import { button, empty, h, icon, page, reconcile, statusPill } from "../lib/dom.js";
import { moment, visible } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { ask, field, toast } from "../lib/overlays.js";

const RUNS_IN_STRIP = 20;
const HAS_NO_SESSION = ["skipped", "missed"];

export function schedule(_, signal) {
  const list = h(".stack");
  const nothing = Object.assign(
    empty("clock", "Nothing is scheduled", "Add a job here, or ask for one in a session."),
    { hidden: true },
  );
  const opened = new Set();
  let lookedAt = 0;
  const look = inOrder(jobsInFull, draw);

  async function jobsInFull() {
    const jobs = await api.list("/api/jobs", signal);
    return Promise.all(jobs.map((job) => api.get(path`/api/jobs/${job.id}`, signal)));
  }

  function draw(jobs) {
    reconcile(list, jobs, panel);
    nothing.hidden = jobs.length > 0;
    lookedAt = Date.now();
  }

  function panel(job) {
    const url = path`/api/jobs/${job.id}`;
    const act = (label, verb, news) =>
      button(label, () =>
        api
          .post(`${url}/${verb}`)
          .then(look)
          .then(() => news && toast(news)),
      );
    const remove = () =>
      ask(
        "Remove this job?",
        "Remove",
        () => api.remove(url).then(look),
        h("p", "Its history goes too. Its sessions stay."),
      );
    const facts = [
      job.timezone,
      job.next && `next ${moment(Date.parse(job.next) / 1000)}`,
      job.deliver && `to ${job.deliver}`,
      job.model,
    ];
    const toggle = job.status === "paused" ? act("Resume", "resume") : job.status === "active" && act("Pause", "pause");
    return h(
      "article.panel.stack",
      h(
        ".row.wrap",
        h("code.when", job.schedule),
        statusPill(job.status),
        h("small", facts.filter(Boolean).join(" · ")),
      ),
      h("p.prompt", job.prompt),
      job.check && h("small", "Only if this passes: ", h("code", visible(job.check))),
      history(job),
      h(
        ".row",
        act("Run now", "run", "It is due now."),
        toggle,
        h(".grow"),
        button("Remove", remove, { symbol: "trash", isBare: true }),
      ),
    );
  }

  function history({ id, history: runs }) {
    if (!runs.length) return h("small", "It has not run yet.");
    const strip = h(
      "span.strip",
      runs.slice(-RUNS_IN_STRIP).map((run) => h(`i.${run.status}`, { title: `${moment(run.due)}: ${run.status}` })),
    );
    const row = (run) => {
      const when = HAS_NO_SESSION.includes(run.status)
        ? h("span", moment(run.due))
        : h("a", { href: path`#/session/${run.id}` }, moment(run.due));
      return h(".run", when, statusPill(run.status), h("span.clip.muted", run.detail));
    };
    const ontoggle = (event) => (event.target.open ? opened.add(id) : opened.delete(id));
    const summary = h("summary", icon("chevron"), `${runs.length} ${runs.length > 1 ? "runs" : "run"}`, strip);
    return h("details.aside", { open: opened.has(id), ontoggle }, summary, runs.toReversed().map(row));
  }

  function add() {
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    const key = newKey();
    ask(
      "New job",
      "Add job",
      (values) => api.post("/api/jobs", values, key).then(look),
      field(
        "What to do",
        h("textarea", { name: "prompt", rows: 4, required: true, autofocus: true }),
        "It runs in a fresh session, so it must stand alone.",
      ),
      field(
        "When",
        h("input", { name: "schedule", required: true, placeholder: "0 7 * * 1-5" }),
        "A delay such as 30m, every 2h, a cron expression, or a time.",
      ),
      field("Time zone", h("input", { name: "timezone", value: zone, required: true })),
    );
  }

  // Each job costs a request, so many are asked for less often.
  poll(() => Date.now() - lookedAt > 500 * list.children.length && look(), 3000, signal);
  return page(
    "Schedule",
    { about: "Prompts that run by themselves.", actions: button("New job", add, { symbol: "plus", look: "primary" }) },
    list,
    nothing,
  );
}
