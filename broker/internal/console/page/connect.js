// What to paste into a client: its config, and a first message.

import { call } from "./api.js";
import { h, multiline } from "./dom.js";
import { announce, state, watch } from "./state.js";
import { card, copyButton, empty, loader } from "./widgets.js";

/** @import { Terms } from "./messages.js" */

const clientNames = {
  "claude-code": "Claude Code",
  "claude-desktop": "Claude Desktop",
  chatgpt: "ChatGPT",
  codex: "Codex",
  cursor: "Cursor",
  vscode: "VS Code",
};
const promptKey = "devrunner-prompt";

const clientSelect = h(
  "select",
  { "aria-label": "Client", change: announce },
  Object.entries(clientNames).map(([value, name]) => h("option", { value }, name)),
);

/**
 * @param {{where: string, text: string}} snippet
 * @param {number} index
 */
function snippetBlock({ where, text }, index) {
  const token = state.serving?.token;
  return h(
    "div.snippet",
    {},
    h(
      "div.controls",
      {},
      h("span.muted", {}, where),
      copyButton(index === 0 ? "snippet" : "second snippet", () => text),
    ),
    // The token is copied but not shown, so that the screen can be shared.
    h("pre", {}, multiline(token ? text.replaceAll(token, "•".repeat(8)) : text)),
  );
}

/**
 * @param {AbortSignal} signal
 * @param {() => Terms | undefined} terms
 */
export function connectCards(signal, terms) {
  const snippets = h("div");
  const load = loader(snippets);
  const prompt = h("textarea", { "aria-label": "Connection prompt", rows: 3, placeholder: "A first message for the chat." });
  prompt.addEventListener("input", () => sessionStorage.setItem(promptKey, prompt.value));
  watch(
    signal,
    () => ({ chosen: terms(), client: clientSelect.value, url: state.serving?.url }),
    ({ chosen, client }) =>
      load(async () => {
        if (!chosen) return empty("terminal", "Choose what to serve", "The config for your client then appears here.");
        const result = await call("GetSnippets", { ...chosen, client });
        prompt.value = sessionStorage.getItem(promptKey) || result.prompt;
        const remark = result.isStdio && h("p.muted", {}, "With this config the client starts a server of its own, and needs no port.");
        return h("div.padded", {}, remark, result.snippets.map(snippetBlock));
      }),
  );
  return {
    client: card("Connect a client", clientSelect, snippets),
    prompt: card(
      "Connection prompt",
      copyButton("prompt", () => prompt.value),
      h("div.padded", {}, prompt),
    ),
  };
}
