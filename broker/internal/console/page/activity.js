// The Activity view: each call as it ends, the jobs, and the switches that stop everything.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { clock } from "./format.js";
import { jobsCard } from "./jobs.js";
import { announce, isOwners, shortPath, state, watch } from "./state.js";
import { badge, card, change, choice, empty, heading, toggle } from "./widgets.js";

/** @import { AuditEntry } from "./messages.js" */

/** @type {WeakMap<AuditEntry, HTMLElement>} */
const rows = new WeakMap();

/** @param {AuditEntry} entry */
function row(entry) {
  const tone = entry.result === "ok" ? "plain" : entry.result === "refused" ? "bad" : "warn";
  const built =
    rows.get(entry) ??
    h(
      `li.${tone}`,
      {},
      h("time.muted", { datetime: entry.timestamp }, clock(entry.timestamp)),
      badge(tone, entry.result),
      h("strong.mono", {}, entry.tool),
      h(
        "span.project",
        { title: entry.project },
        shortPath(entry.project) || (isOwners(entry) && entry.result === "ok" && h("span.muted", {}, "by you")),
      ),
      h("span.mono.summary", {}, entry.code && h("b", {}, `${entry.code} `), entry.summary),
      h("span.muted.elapsed", {}, `${entry.durationMs} ms`),
    );
  rows.set(entry, built);
  return built;
}

/** @param {AbortSignal} signal */
function callsCard(signal) {
  let result = "";
  const body = h("div");
  const search = h("input", { type: "search", "aria-label": "Filter calls", placeholder: "Filter by tool or path", input: announce });
  const project = h("select", { "aria-label": "Project", change: announce });
  const results = choice("Result", { "": "All", refused: "Refused", failed: "Failed" }, result, (value) => {
    result = value;
    announce();
  });

  const names = () => [...new Set([project.value, ...state.calls.map((entry) => entry.project)])].filter(Boolean).sort();
  watch(signal, names, (listed) => {
    const chosen = project.value;
    fill(
      project,
      h("option", { value: "" }, "All projects"),
      listed.map((name) => Object.assign(h("option", {}, shortPath(name)), { value: name })),
    );
    project.value = chosen;
  });

  /** @param {AuditEntry} entry */
  const matches = (entry) =>
    (!result || entry.result === result) &&
    (!project.value || entry.project === project.value) &&
    `${entry.tool} ${entry.project} ${entry.code} ${entry.summary}`.toLowerCase().includes(search.value.toLowerCase());
  watch(
    signal,
    () => [state.callsSeen, result, project.value, search.value],
    () => {
      const shown = state.calls.filter(matches).reverse();
      if (shown.length > 0) fill(body, h("ol.calls", { "aria-label": "Calls" }, shown.map(row)));
      else if (state.calls.length > 0)
        fill(body, empty("activity", "No recent call matches", "Widen the filters. `devrunner log` searches the whole log."));
      else fill(body, empty("activity", "No calls yet", "Once a client is connected, each of its calls appears here."));
    },
  );
  return card("Calls", [results, project, search], body);
}

/** @param {AbortSignal} signal */
export function activityView(signal) {
  const switches = h("section.card.switches");
  watch(
    signal,
    () => [state.jobs.killSwitchActive, state.status?.readOnly ?? false],
    ([isKilled, isReadOnly]) =>
      fill(
        switches,
        toggle("Kill switch", "Stop every command and refuse new ones.", isKilled, (active) => change(call("SetKillSwitch", { active }))),
        toggle("Read-only everywhere", "Refuse every change, from every client.", isReadOnly, (readOnly) =>
          change(call("SetReadOnly", { readOnly })),
        ),
      ),
  );
  return [heading("Activity", "What the AI is doing, as it happens."), switches, jobsCard(signal), callsCard(signal)];
}
