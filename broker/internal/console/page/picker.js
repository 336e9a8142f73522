// The folder picker. A browser's own cannot tell a page a path.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { shortPath } from "./state.js";
import { ask, badge, button, failureNotice, loading } from "./widgets.js";

/** @import { Folders } from "./messages.js" */

/**
 * Returns the folder that the owner picks, if any.
 * @param {string} title
 * @param {string} start The home folder if empty.
 */
export async function pickFolder(title, start = "") {
  let shown = "";
  let latest = 0;
  const path = h("input.mono", { "aria-label": "Path", spellcheck: "false", autocomplete: "off", autofocus: true });
  const list = h("div.folders", { role: "group", "aria-label": "Folders", keydown: moveWithArrows }, loading());
  const verdict = h("p.muted", { role: "status" });
  const accept = h("button.button.primary", { type: "button", disabled: true }, "Choose this folder");

  /**
   * @param {Event} click
   * @param {string} folder
   */
  function enter(click, folder) {
    // The second half of a double click would land on a row of the next listing.
    if (!(click instanceof MouseEvent && click.detail > 1)) open(folder);
  }

  /** @param {Folders} listing */
  function show({ folder, folders, refusal, truncated }) {
    const hadFocus = list.contains(document.activeElement);
    shown = folder;
    path.value = shortPath(folder);
    accept.disabled = refusal !== "";
    fill(
      verdict,
      refusal ? "This folder is too broad or too private to choose. Open a project's own folder." : `You are in ${shortPath(folder)}`,
    );
    const rows = folders.map(({ name, repository }) =>
      h(
        "button",
        { type: "button", "aria-label": name, click: (event) => enter(event, `${folder}/${name}`) },
        icon("folder"),
        h("span", {}, name),
        repository && badge("plain", "git"),
      ),
    );
    const remark = truncated ? "There are more. Type a path to reach them." : rows.length === 0 && "No folders in here.";
    fill(list, rows, remark && h("p.loading", {}, remark));
    list.scrollTop = 0;
    if (hadFocus) (rows[0] ?? accept).focus();
  }

  /** @param {string} folder */
  async function open(folder) {
    const turn = ++latest;
    accept.disabled = true;
    try {
      const listing = await call("ListFolders", { folder });
      if (turn === latest) show(listing);
    } catch (error) {
      if (turn !== latest) return;
      fill(list, h("div.padded", {}, failureNotice(error)));
      fill(verdict);
    }
  }

  path.addEventListener("input", () => {
    latest++;
    accept.disabled = true;
    fill(verdict, "Press Enter to open this path.");
  });
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    open(path.value);
  };
  const up = button(icon("up"), () => open(`${shown}/..`), "normal", { "aria-label": "Parent folder" });
  open(start);
  return (await ask(title, [h("form.controls", { submit }, up, path), list, verdict], accept)) ? shown : undefined;
}

/** @param {Event} event */
function moveWithArrows(event) {
  if (!(event instanceof KeyboardEvent && event.target instanceof HTMLElement)) return;
  const next = { ArrowDown: event.target.nextElementSibling, ArrowUp: event.target.previousElementSibling }[event.key];
  if (next instanceof HTMLElement) {
    event.preventDefault();
    next.focus();
  }
}
