// Lists the changes that are in effect in one place, and undoes them.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { clock, count } from "./format.js";
import { icon } from "./icons.js";
import { announce, projects, shortPath, state, watch } from "./state.js";
import { button, card, change, confirm, empty, loader, loading, setting, toast } from "./widgets.js";

/** @import { Change, Scope } from "./messages.js" */

/** The places where the AI can have changed files, the latest to be worked in first. */
function places() {
  const worked = state.calls.filter((entry) => entry.result === "ok").map((entry) => entry.project);
  const folders = [...state.grants.map((grant) => grant.folder), ...worked].filter((folder) => folder.startsWith("/"));
  const names = projects()
    .filter((project) => project.managedWorktree || project.permissions.write)
    .map((project) => project.name);
  return [...new Set([...folders, ...names])].sort((a, b) => worked.lastIndexOf(b) - worked.lastIndexOf(a));
}

/**
 * @param {Scope} scope
 * @param {Change} summary
 */
function row(scope, { changeId, tool, time, paths, pathCount }) {
  const files = h("span.mono", {}, paths.join(", "), pathCount > paths.length && ` and ${pathCount - paths.length} more`);
  const undo = async () => {
    if (
      !(await confirm(
        `Undo this ${tool}?`,
        [h("p", {}, files), h("p", {}, "They go back to exactly what they were. A file that has changed since stops the undo.")],
        "Undo",
      ))
    )
      return;
    const { undone } = await change(call("UndoChange", { scope, changeId }));
    toast(`Restored ${count(undone.files.length, "path")}`);
  };
  return setting(files, `${tool} · ${clock(time)}`, button([icon("undo"), "Undo"], undo, "normal", { "data-key": changeId }));
}

/** @param {AbortSignal} signal */
export function changesCard(signal) {
  const body = h("div.changes", {}, loading());
  const load = loader(body);
  let chosen = "";
  const select = h("select", { "aria-label": "Project or folder" });
  select.addEventListener("change", () => {
    chosen = select.value;
    announce();
  });
  watch(signal, places, (listed) => {
    fill(
      select,
      listed.toSorted().map((value) => Object.assign(h("option", {}, shortPath(value)), { value })),
    );
    select.value = listed.includes(chosen) ? chosen : (listed[0] ?? "");
    select.hidden = listed.length === 0;
  });
  watch(
    signal,
    () => [select.value, state.callsPolled],
    () =>
      load(async () => {
        const scope = select.value.startsWith("/") ? { folder: select.value } : { name: select.value };
        const { changes } = select.value ? await call("ListChanges", { scope }) : { changes: [] };
        return changes.length > 0
          ? changes.map((each) => row(scope, each))
          : empty("undo", "No changes to undo", "Each edit that the AI makes can be taken back here.");
      }),
  );
  return card("Recent changes", select, body);
}
