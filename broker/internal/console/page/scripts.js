// Approves a package's scripts with their commands in view, as `devrunner approve` does.

import { call, failureOf } from "./api.js";
import { h, multiline } from "./dom.js";
import { badge, button, card, change, empty, loader, loading, notice, prose } from "./widgets.js";

/** @import { Script } from "./messages.js" */

const stateBadges = /** @type {const} */ ({
  approved: ["good", "approved"],
  changed: ["warn", "changed since approval"],
  unapproved: ["plain", "not approved"],
  denied: ["bad", "never runs"],
});

/** @param {string} name */
export function scriptsCard(name) {
  const body = h("div", {}, loading());
  const load = loader(body);
  const folder = h("input.mono", { value: ".", size: 12, spellcheck: "false" });

  /**
   * @param {Script} script
   * @param {string} cwd
   */
  function row(script, cwd) {
    const [tone, label] = stateBadges[script.state];
    // The hash pins the command that is on screen, whatever the file says by now.
    const approve = () =>
      change(call("ApproveScripts", { name, cwd, scripts: [{ name: script.name, sha256: script.sha256 }] })).finally(show);
    const withdraw = () => change(call("RevokeScripts", { name, cwd, scripts: [script.name] })).finally(show);
    const [verb, action] = script.state === "approved" ? ["Withdraw", withdraw] : ["Approve", approve];
    const control =
      script.state !== "denied" && button(verb, action, "normal", { "aria-label": `${verb} ${script.name}`, "data-key": script.name });
    return h(
      "div.setting.tall",
      {},
      h("div.controls", {}, h("strong", {}, script.name), badge(tone, label), h("span.spacer"), control),
      h("pre", {}, multiline(script.command)),
      script.hooks.length > 0 && h("p.muted", {}, `Runs with ${script.hooks.join(" and ")}, if approved too.`),
    );
  }

  function show() {
    const cwd = folder.value || ".";
    return load(async () => {
      const shown = await call("ShowScripts", { name, cwd }).catch((error) => {
        if (failureOf(error).code !== "SCRIPT_NOT_ALLOWLISTED") throw error;
        return { scripts: [], problem: "" };
      });
      if (shown.scripts.length === 0)
        return empty(
          "terminal",
          "No scripts here",
          "Scripts come from `package.json`. For a package below the root, enter its folder above.",
        );
      return [shown.problem && h("div.padded", {}, notice("warn", prose(shown.problem))), shown.scripts.map((script) => row(script, cwd))];
    });
  }

  folder.addEventListener("change", show);
  show();
  return card("Scripts", h("label.controls", {}, h("span.muted", {}, "Package folder"), folder), body);
}
