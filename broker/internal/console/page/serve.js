// The Serve view: what is served and where, and the log.

import { call, Failure } from "./api.js";
import { connectCards } from "./connect.js";
import { fill, h, keepingEnd, printable } from "./dom.js";
import { clock } from "./format.js";
import { icon } from "./icons.js";
import { pickFolder } from "./picker.js";
import { announce, maxCalls, ownGrant, shortPath, state, watch } from "./state.js";
import { badge, button, card, change, choice, copyButton, heading, notice, setting, toggle } from "./widgets.js";

/** @import { Terms } from "./messages.js" */

const draftKey = "devrunner-draft";

/** What the next start will serve. It follows what is being served, so that stopping loses no choice. */
const draft = { isRegistry: false, folder: "", port: "8000", readOnly: false, allowCommit: false };
Object.assign(draft, JSON.parse(sessionStorage.getItem(draftKey) ?? "{}"));

/** @param {Partial<typeof draft>} changed */
function remember(changed) {
  sessionStorage.setItem(draftKey, JSON.stringify(Object.assign(draft, changed)));
}

/** @param {Partial<typeof draft>} changed */
function edit(changed) {
  remember(changed);
  announce();
}

/** @returns {Terms} */
const terms = () => ({ folder: draft.isRegistry ? "" : draft.folder, readOnly: draft.readOnly, allowCommit: draft.allowCommit });

/** @param {{folder?: string, readOnly?: boolean}} changed */
function update(changed) {
  const id = state.serving?.grantId;
  return id ? change(call("UpdateGrant", { id, ...changed })) : edit(changed);
}

async function chooseFolder() {
  const folder = await pickFolder("Choose a folder to serve", draft.folder);
  if (folder) await update({ folder });
}

async function start() {
  if (!/^\d{1,5}$/.test(draft.port) || Number(draft.port) > 65535) {
    throw new Failure({ code: "", cause: "The port must be a number from 0 to 65535.", next: "0 picks a free one." });
  }
  if (!draft.isRegistry && !draft.folder) await chooseFolder();
  if (draft.isRegistry || draft.folder) await change(call("StartServing", { ...terms(), port: Number(draft.port) }));
}

function portSetting() {
  const port = h("input.port", { "aria-label": "Port", inputmode: "numeric", value: draft.port });
  port.addEventListener("input", () => remember({ port: port.value.trim() }));
  return setting("Port", "On 127.0.0.1, behind a token. 0 picks a free one.", port);
}

function serverCard() {
  const { url = "", token = "", failure } = state.serving ?? {};
  const scopes = { folder: "One folder", registry: "Registered projects" };
  const scopeHelp = draft.isRegistry
    ? "The AI reads your projects, and writes in worktrees for you to review."
    : "The AI edits it in place.";
  const power = url
    ? button("Stop", () => change(call("StopServing", {})), "normal", { "data-key": "power" })
    : button([icon("serve"), "Start serving"], start, "primary", { "data-key": "power" });
  return card(
    ["Server", url ? badge("good", "Serving") : badge("plain", "Stopped")],
    power,
    failure &&
      h("div.padded", {}, notice("bad", "The server stopped by itself", h("p", {}, `${failure.cause}. The log below has its last words.`))),
    url
      ? draft.isRegistry && setting(scopes.registry, scopeHelp)
      : setting(
          "What to serve",
          scopeHelp,
          choice("What to serve", scopes, draft.isRegistry ? "registry" : "folder", (scope) => edit({ isRegistry: scope === "registry" })),
        ),
    !draft.isRegistry &&
      setting(
        "Folder",
        draft.folder ? h("span.mono", {}, shortPath(draft.folder)) : "None chosen yet.",
        button([icon("folder"), draft.folder ? "Change folder…" : "Choose folder…"], chooseFolder, "normal", { "data-key": "folder" }),
      ),
    url
      ? [
          setting(
            "URL",
            h("span.mono", {}, url),
            copyButton("URL", () => url),
          ),
          setting(
            "Token",
            "A client sends it as a bearer token.",
            copyButton("token", () => token),
          ),
        ]
      : portSetting(),
    toggle("Read-only", "Refuse every change and command.", draft.readOnly, (readOnly) => update({ readOnly })),
    !url &&
      !draft.isRegistry &&
      toggle("Allow commits", "Let the client commit without the x-confirm header.", draft.allowCommit, (allowCommit) =>
        edit({ allowCommit }),
      ),
  );
}

function othersCard() {
  const others = state.grants.filter((grant) => grant !== ownGrant());
  const rows = others.map(({ id, folder, readOnly }) =>
    toggle(
      `Read-only for ${shortPath(folder) || "the registered projects"}`,
      `Served by devrunner serve, as grant ${id}.`,
      readOnly,
      (isOn) => change(call("UpdateGrant", { id, readOnly: isOn })),
    ),
  );
  return others.length > 0 && card("Other servers", null, rows);
}

function logLines() {
  const calls = state.calls.map(({ timestamp, result, tool, project, code, summary }) => ({
    time: timestamp,
    isBad: result !== "ok",
    text: [result.padEnd(7), tool, shortPath(project), code, summary].filter(Boolean).join("  "),
  }));
  const notices = (state.serving?.notices ?? []).map((each) => ({ ...each, isBad: false }));
  return [...calls, ...notices]
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time))
    .slice(-maxCalls)
    .map(({ time, text, isBad }) => ({ isBad, text: printable(`${clock(time)}  ${text}`) }));
}

/** @param {AbortSignal} signal */
function logCard(signal) {
  const log = h("div.output", {
    role: "region",
    "aria-label": "Log",
    tabindex: 0,
    "data-empty": "Calls and news of the server appear here.",
  });
  const draw = () =>
    fill(
      log,
      logLines().map(({ isBad, text }) => h(isBad ? "div.bad" : "div", {}, text)),
    );
  watch(
    signal,
    () => [state.callsSeen, state.serving?.notices],
    () => keepingEnd(log, draw),
  );
  return card(
    "Log",
    copyButton("log", () =>
      logLines()
        .map(({ text }) => `${text}\n`)
        .join(""),
    ),
    log,
  );
}

/** @param {AbortSignal} signal */
export function serveView(signal) {
  const server = h("div.stack");
  watch(signal, ownGrant, (grant) => {
    if (grant)
      remember({
        isRegistry: !grant.folder,
        folder: grant.folder || draft.folder,
        readOnly: grant.readOnly,
        allowCommit: grant.allowCommit,
      });
  });
  watch(
    signal,
    () => [terms(), draft.isRegistry, state.grants, state.serving?.url, state.serving?.failure],
    () => fill(server, serverCard(), othersCard()),
  );
  const { client, prompt } = connectCards(signal, () => (draft.isRegistry || draft.folder ? terms() : undefined));
  return [
    heading("Serve", "Give an AI client one folder, or your registered projects."),
    h("div.columns", {}, server, client),
    prompt,
    logCard(signal),
  ];
}
