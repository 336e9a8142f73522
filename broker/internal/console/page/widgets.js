// The controls and containers that the views share.

import { failureOf } from "./api.js";
import { fill, h, multiline } from "./dom.js";
import { icon } from "./icons.js";
import { refresh } from "./state.js";

/** @import { Attributes, Child, Children } from "./dom.js" */
/** @import { IconName } from "./icons.js" */
/** @typedef {"plain" | "good" | "warn" | "bad"} Tone */

const toastLifetime = 4000;
export const toasts = h("div.toasts", { role: "status" });

/**
 * Sets the `quoted` commands of a message as code.
 * @param {string} text
 */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", {}, multiline(part)) : multiline(part)));

/**
 * @param {Tone} tone
 * @param {Child} title
 * @param {Children} details
 */
export const notice = (tone, title, ...details) =>
  h(`div.notice.${tone}`, {}, icon(tone === "good" ? "check" : "warning"), h("div", {}, h("strong", {}, title), details));

/** @param {unknown} error */
export function failureNotice(error) {
  const { message, next } = failureOf(error);
  // A cause may quote a file name, which must not pass for a command or a further line.
  const shown = notice("bad", message, next && h("p", {}, prose(next)));
  shown.role = "alert";
  return shown;
}

/** @param {HTMLElement} shown */
function showUntilDismissed(shown) {
  shown.append(button(icon("cross"), () => shown.remove(), "quiet", { "aria-label": "Dismiss" }));
  fill(toasts, shown);
}

/**
 * @param {string} text
 * @param {string[]} details With any, the toast stays until it is dismissed.
 */
export function toast(text, details = []) {
  const shown = notice(
    "good",
    text,
    details.map((detail) => h("p", {}, prose(detail))),
  );
  showUntilDismissed(shown);
  if (details.length === 0) setTimeout(() => shown.remove(), toastLifetime);
}

/**
 * Runs what a control stands for, once at a time. A failure stays on screen until it is dismissed.
 * @param {HTMLElement} control
 * @param {() => unknown} action
 */
export async function perform(control, action) {
  if (control.ariaBusy) return;
  // Disabling the control would drop the keyboard's focus.
  control.ariaBusy = "true";
  toasts.replaceChildren();
  try {
    await action();
  } catch (error) {
    showUntilDismissed(failureNotice(error));
  }
  control.ariaBusy = null;
}

/**
 * Waits for a call that changes something, and then for the page to show the outcome.
 * @template Result
 * @param {Promise<Result>} pending
 */
export const change = (pending) => pending.finally(refresh);

/**
 * @param {Child} label
 * @param {() => unknown} action
 * @param {"normal" | "primary" | "danger" | "quiet"} kind
 * @param {Attributes} [attributes]
 */
export function button(label, action, kind = "normal", attributes) {
  /** @type {HTMLButtonElement} */
  const control = h(`button.button.${kind}`, { type: "button", click: () => perform(control, action), ...attributes }, label);
  return control;
}

/**
 * @param {string} what
 * @param {() => string} text
 */
export const copyButton = (what, text) =>
  button([icon("copy"), "Copy"], () => navigator.clipboard.writeText(text()).then(() => toast(`Copied the ${what}`)), "quiet", {
    "aria-label": `Copy the ${what}`,
  });

/**
 * @param {Child} name
 * @param {Child} help
 * @param {Children} controls
 */
export const setting = (name, help, ...controls) =>
  h("div.setting", {}, h("div.label", {}, h("strong", {}, name), h("p", {}, help)), h("div.controls", {}, controls));

/**
 * A setting with a switch, which shows only what has taken effect.
 * @param {string} name
 * @param {Child} help
 * @param {boolean} isOn
 * @param {(isOn: boolean) => unknown} set
 */
export function toggle(name, help, isOn, set) {
  const control = h("button.switch", { type: "button", role: "switch", "aria-label": name, "aria-checked": String(isOn) });
  control.addEventListener("click", () => perform(control, () => set(!isOn)));
  return setting(name, help, control);
}

/**
 * A group of buttons of which one is pressed.
 * @param {string} name
 * @param {Record<string, string>} labels
 * @param {string} chosen
 * @param {(value: string) => unknown} choose
 */
export function choice(name, labels, chosen, choose) {
  const group = h("div.choice", { role: "group", "aria-label": name });
  for (const [value, label] of Object.entries(labels)) {
    const press = () => {
      for (const each of group.children) each.ariaPressed = String(each === control);
      choose(value);
    };
    const control = h("button", { type: "button", "aria-pressed": String(value === chosen), click: press }, label);
    group.append(control);
  }
  return group;
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
export const badge = (tone, text) => h(`span.badge.${tone}`, {}, text);

/**
 * @param {Child} title
 * @param {Child} actions
 * @param {Children} body
 */
export const card = (title, actions, ...body) =>
  h("section.card", {}, h("header", {}, h("h2", {}, title), h("div.controls", {}, actions)), body);

/**
 * @param {string} title
 * @param {string} purpose
 * @param {Children} actions
 */
export const heading = (title, purpose, ...actions) =>
  h("header.heading", {}, h("div", {}, h("h1", { tabindex: -1 }, title), h("p", {}, purpose)), h("div.controls", {}, actions));

/**
 * @param {IconName} picture
 * @param {string} title
 * @param {string} advice
 * @param {Children} actions
 */
export const empty = (picture, title, advice, ...actions) =>
  h("div.empty", {}, icon(picture), h("strong", {}, title), h("p", {}, prose(advice)), actions);

export const loading = (text = "Loading…") => h("p.loading", { role: "status" }, text);

/**
 * Returns a function that fills an element with what it loads, or with the failure. The latest load wins.
 * @param {HTMLElement} element
 */
export function loader(element) {
  let latest = 0;
  /** @param {() => Promise<Child>} load */
  const start = async (load) => {
    const turn = ++latest;
    /** @type {Child} */
    const content = await load().catch((error) =>
      h(
        "div.padded",
        {},
        failureNotice(error),
        h(
          "div",
          {},
          button("Try again", () => start(load)),
        ),
      ),
    );
    if (turn === latest) fill(element, content);
  };
  return start;
}

/**
 * Shows a modal dialog, and tells whether the owner accepted it.
 * @param {string} title
 * @param {Child} body
 * @param {HTMLButtonElement} accept
 * @returns {Promise<boolean>}
 */
export function ask(title, body, accept) {
  const cancel = h("button.button", { type: "button", click: () => dialog.close() }, "Cancel");
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title), body, h("footer.controls", {}, cancel, accept));
  accept.addEventListener("click", () => dialog.close("accepted"));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "accepted");
    });
  });
}

/**
 * @param {string} question
 * @param {Child} consequence
 * @param {string} verb
 * @param {"primary" | "danger"} kind
 */
export const confirm = (question, consequence, verb, kind = "primary") =>
  ask(question, h("div.consequence", {}, consequence), h(`button.button.${kind}`, { type: "button" }, verb));
