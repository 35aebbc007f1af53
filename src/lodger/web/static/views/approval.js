// A call or a question that waits for a person.

import { api, path } from "../lib/api.js";
import { diff } from "../lib/diff.js";
import { button, h, icon } from "../lib/dom.js";
import { moment, visible } from "../lib/format.js";
import { refresh } from "../lib/live.js";
import { markdown } from "../lib/markdown.js";
import { ask, field, toast } from "../lib/overlays.js";
import { argumentsOf } from "../chat/card.js";

const SETTLING_MS = 600;
let answeredAt = -Infinity;

export function approval(asked, origin) {
  const reply = async (verb, body) => {
    answeredAt = Infinity;
    await api
      .post(path`/api/approvals/${asked.id}/${verb}`, body)
      .finally(refresh)
      .finally(() => (answeredAt = performance.now()));
    if (origin && !asked.is_served)
      toast("Recorded, for the program that asked. If that has ended, open the session and choose Go on.");
  };
  const isQuestion = asked.kind === "question";
  const heading = h(
    "header",
    icon("alert"),
    h("b.clip", isQuestion ? "A question" : `Run ${visible(asked.call.name)}?`),
    h(".grow"),
    origin,
  );
  const expiry = asked.expires && h("small", `With no answer by ${moment(asked.expires)}, that counts as no.`);
  return h(
    "section.approval",
    { "aria-label": "Waiting for you" },
    heading,
    (isQuestion ? question : call)(asked, reply),
    expiry,
  );
}

/** It does nothing just after an answer, when the next one has slid under the pointer, unread. */
const choice = (label, action, look) =>
  button(label, () => performance.now() - answeredAt >= SETTLING_MS && action(), { look });

function call(asked, reply) {
  const approve = (label, remember, look) => choice(label, () => reply("approve", { remember }), look);
  const lasts = asked.may_approve && asked.rules.length > 0;
  const explain = () =>
    ask(
      "Deny, and say why",
      "Deny",
      ({ reason }) => reply("deny", { reason }),
      field("The model is told this", h("textarea", { name: "reason", rows: 3, autofocus: true })),
    );
  return [
    reason(asked.reason),
    h(".asked", argumentsOf(asked.call)),
    h(
      ".row.wrap",
      asked.may_approve ? approve("Approve", null, "primary") : h("span.muted", "Only the owner may approve this."),
      lasts && [approve("For this session", "session"), approve("Always", "always")],
      h(".grow"),
      button("Say why not", explain, { look: "quiet" }),
      choice("Deny", () => reply("deny"), "danger"),
    ),
    lasts &&
      h(
        "small",
        "An approval that lasts allows: ",
        asked.rules.map((rule) => h("code", visible(rule))),
      ),
  ];
}

/** It may end in a diff. */
function reason(text) {
  const at = text.search(/^diff --git /m);
  return at < 0
    ? h("p", visible(text))
    : [h("p", visible(text.slice(0, at).trim())), h(".asked", diff(text.slice(at), Infinity))];
}

function question(asked, reply) {
  const text = h("input.grow", { "aria-label": "Your answer", placeholder: "Your answer", required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    reply("answer", { text: text.value });
  };
  return [
    markdown(asked.reason),
    asked.options.length > 0 &&
      h(
        ".row.wrap",
        asked.options.map((option) => choice(option, () => reply("answer", { text: option }))),
      ),
    h(
      "form.row",
      { onsubmit },
      text,
      h("button.primary", "Answer"),
      choice("Decline", () => reply("deny"), "quiet"),
    ),
  ];
}
