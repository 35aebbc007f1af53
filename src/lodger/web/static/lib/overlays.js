// What lies over the page: dialogs, forms and toasts.

import { $, button, h, whileBusy } from "./dom.js";

const TOAST_MS = 6000;

export function toast(text, tone = "") {
  const toasts = $("#toasts");
  const note = h(`.toast.${tone}`, text);
  toasts.append(note);
  toasts.togglePopover(false); // shown anew, it lies above an open dialog
  toasts.togglePopover(true);
  setTimeout(() => note.remove(), TOAST_MS);
}

export function dialog(title, ...content) {
  const close = button("Close", () => element.close(), { symbol: "close", isBare: true });
  const element = h("dialog", { "aria-label": title }, h("header", h("h2", title), close), h(".dialog-body", content));
  const leave = () => element.close();
  // The backdrop and the scrollbar both count as the dialog itself, so only the position tells them apart.
  element.addEventListener("mousedown", ({ target, clientX: x, clientY: y }) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    if (target === element && (x < left || x > right || y < top || y > bottom)) leave();
  });
  element.addEventListener("close", () => {
    element.remove();
    removeEventListener("hashchange", leave);
  });
  addEventListener("hashchange", leave);
  document.body.append(element);
  element.showModal();
  $("[autofocus]", element)?.focus();
  return element;
}

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

/** `submit` gets the values by name. If it fails, the cause is shown and what was typed stays. */
export function form(action, submit, ...fields) {
  const trouble = h("p.trouble", { role: "alert" });
  const send = h("button.primary", action);
  const onsubmit = (event) => {
    event.preventDefault();
    whileBusy(send, () => {
      trouble.textContent = "";
      return submit(Object.fromEntries(new FormData(event.target)));
    }).catch((error) => (trouble.textContent = error.message));
  };
  return h("form.stack", { onsubmit }, fields, trouble, h(".row.end", send));
}

/** A form in a dialog, which closes once it has been taken. */
export function ask(title, action, submit, ...fields) {
  const taken = async (values) => {
    await submit(values);
    element.close();
  };
  const element = dialog(title, form(action, taken, fields));
}
