// The box in which a message is written, with its files and the list of slash commands.

import { newKey } from "../lib/api.js";
import { button, fill, h, icon } from "../lib/dom.js";
import { toast } from "../lib/overlays.js";

const MOST_BYTES = 20_000_000;
const MOST_FILES = 20;

/** `send(message, key)` may be given the same key again. `commands()` lists those of the session. */
export function composer({ name, send, stop, commands }) {
  const text = h("textarea", { rows: 1, autofocus: true, "aria-label": "Message", "aria-controls": "commands" });
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: () => attach(picker.files) });
  const chips = h(".row.wrap");
  const menu = commandMenu(text, commands, changed);
  const stopper = button("Stop", stop, { symbol: "stop", look: "stop" });
  const later = button("Send later", () => submit("follow_up"), { look: "quiet" });
  const sender = button("Send", () => submit("steer"), { symbol: "send", look: "primary", isBare: true });
  const attacher = button("Attach files", () => picker.click(), { symbol: "clip", isBare: true });
  const element = h(
    ".composer",
    menu.element,
    chips,
    text,
    h(".row", attacher, picker, h(".grow"), later, stopper, sender),
  );
  let [files, isBusy, isSending] = [[], false, false];
  // It is kept with the draft, so that a message whose answer was lost counts once even after a reload.
  let key = sessionStorage.getItem(`key:${name}`) ?? newKey();

  function changed() {
    sessionStorage.setItem(`key:${name}`, (key = newKey()));
    sessionStorage.setItem(`draft:${name}`, text.value.slice(0, 100_000));
    fit();
  }

  function fit() {
    text.style.height = "auto";
    text.style.height = `${text.scrollHeight}px`;
    draw();
  }

  function draw() {
    sender.disabled = !text.value.trim() && !files.length;
    later.hidden = !isBusy || sender.disabled;
    stopper.hidden = !isBusy;
    text.placeholder = isBusy ? "Steer it, while it works" : "Write to Lodger, or / for commands";
    fill(
      chips,
      files.map((file) => h("span.chip", icon("clip"), h("span.clip", file.name), remover(file))),
    );
  }

  const remover = (file) =>
    button(`Remove ${file.name}`, () => setFiles(files.filter((each) => each !== file)), {
      symbol: "close",
      isBare: true,
    });

  function setFiles(chosen) {
    files = chosen;
    changed();
  }

  function attach(more) {
    const all = [...files, ...more];
    picker.value = "";
    if (all.length <= MOST_FILES && all.reduce((sum, file) => sum + file.size, 0) <= MOST_BYTES) return setFiles(all);
    toast(`A message may have ${MOST_FILES} files, of ${MOST_BYTES / 1e6} MB in all.`, "bad");
  }

  /** What was written stays until Lodger has it. */
  async function submit(delivery) {
    if (isSending || sender.disabled) return;
    const [written, sent] = [text.value, files];
    isSending = true;
    try {
      await send({ text: written.trim(), files: await Promise.all(sent.map(encoded)), delivery }, key);
    } finally {
      isSending = false;
    }
    if (text.value.startsWith(written)) text.value = text.value.slice(written.length);
    setFiles(files.filter((each) => !sent.includes(each)));
    menu.update();
  }

  text.addEventListener("input", () => (changed(), menu.update()));
  text.addEventListener("paste", (event) => attach(event.clipboardData.files));
  text.addEventListener("keydown", (event) => {
    if (event.isComposing || menu.takes(event)) return;
    if (event.key === "Escape") text.blur();
    if (event.key !== "Enter" || event.shiftKey || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    submit(event.altKey ? "follow_up" : "steer");
  });
  element.addEventListener("dragover", (event) => event.preventDefault());
  element.addEventListener(
    "drop",
    (event) => event.dataTransfer.files.length && (event.preventDefault(), attach(event.dataTransfer.files)),
  );
  text.value = sessionStorage.getItem(`draft:${name}`) ?? "";
  draw();
  requestAnimationFrame(fit);
  return {
    element,
    fit, // for when it joins the page late, since only there can it be measured
    setBusy(value) {
      if (isBusy === value) return;
      isBusy = value;
      draw();
    },
  };
}

function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name.slice(-200), data: reader.result.split(";base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`${file.name} can't be read.`));
    reader.readAsDataURL(file);
  });
}

function commandMenu(text, commands, changed) {
  const element = h(".menu", { id: "commands", role: "listbox", "aria-label": "Commands" });
  let [known, matches, chosen] = [null, [], 0];

  /** The next key asks again. */
  function forget() {
    known = null;
    return [];
  }

  async function update() {
    const all = text.value.startsWith("/") ? await (known ??= commands().catch(forget)) : [];
    const typed = /^\/(\S*)$/.exec(text.value)?.[1];
    [matches, chosen] = [typed === undefined ? [] : all.filter((each) => each.id.startsWith(typed)), 0];
    draw();
  }

  function draw() {
    const option = (each, n) =>
      h(
        "",
        { role: "option", "aria-selected": String(n === chosen), onclick: () => pick(each) },
        h("b", `/${each.id}`),
        h("span.clip", each.description),
      );
    fill(element, matches.map(option));
    element.children[chosen]?.scrollIntoView({ block: "nearest" });
  }

  function pick(command) {
    text.value = `/${command.id} `;
    text.focus();
    changed();
    update();
  }

  /** Whether the key was for the menu. */
  function takes(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const completes = ["Tab", "Enter"].includes(event.key) && text.value !== `/${matches[chosen]?.id}`;
    if (!matches.length || !(step || completes || event.key === "Escape")) return false;
    event.preventDefault();
    if (completes) pick(matches[chosen]);
    else if (step) chosen = (chosen + step + matches.length) % matches.length;
    else matches = [];
    draw();
    return true;
  }

  return { element, update, takes };
}
