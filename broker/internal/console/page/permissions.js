// Grants and withdraws, as `devrunner allow` and `devrunner deny` do.

import { call } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { button, card, change, perform, toggle } from "./widgets.js";

/** @import { Project } from "./messages.js" */

const switches = /** @type {const} */ ([
  ["commands", "Run commands", "Any command, in the sandbox."],
  ["loopback", "Reach loopback", "Commands may connect to servers on this machine."],
  ["write", "Write in place", "Change your own checkout, on any branch that is not protected."],
]);

const lists = /** @type {const} */ ([
  ["download", "downloadHosts", "Download hosts", "Hosts that downloads may reach; * is any public one.", "example.com"],
  ["hide", "sensitivePaths", "Hidden paths", "Kept from the AI, besides the usual secrets.", "notes/private/**"],
  ["path", "allowedPaths", "Exempt paths", "Shown although they look like secrets.", "testdata/*.pem"],
  ["read", "sandboxRead", "Readable folders", "Further folders that commands may read.", "/opt/sdk"],
  ["copy", "copyIgnored", "Copied files", "Ignored files that new worktrees get.", "config/local.json"],
]);

/**
 * @param {string} title
 * @param {string} example
 * @param {string[]} values
 * @param {(value: string, granted: boolean) => Promise<unknown>} set
 */
function listEditor(title, example, values, set) {
  const input = h("input.mono", { "aria-label": `Add to ${title}`, placeholder: example, required: true, spellcheck: "false" });
  const add = h("button.button", { "aria-label": `Add to ${title}` }, "Add");
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    perform(add, () => set(input.value.trim(), true));
  };
  const chips = values.map((value) =>
    h(
      "li.mono",
      {},
      value,
      button(icon("cross"), () => set(value, false), "quiet", { "aria-label": `Withdraw ${value}` }),
    ),
  );
  return [chips.length > 0 && h("ul.chips", {}, chips), h("form.controls", { submit }, input, add)];
}

/** @param {Project} project */
export function permissionsCard({ name, permissions, managedWorktree, sourceProject }) {
  /** @type {(permission: string, value: string, granted: boolean) => Promise<unknown>} */
  const set = (permission, value, granted) => change(call("SetPermission", { name, permission, value, granted }));
  return card(
    "Permissions",
    null,
    managedWorktree && h("p.padded.muted", {}, `A worktree also has the grants of ${sourceProject}. Withdraw those there.`),
    switches
      .filter(([permission]) => !managedWorktree || permission !== "write")
      .map(([permission, title, help]) => toggle(title, help, permissions[permission], (isOn) => set(permission, "", isOn))),
    lists.map(([permission, field, title, help, example]) =>
      h(
        "div.setting.tall",
        {},
        h("div.label", {}, h("strong", {}, title), h("p", {}, help)),
        listEditor(title, example, permissions[field], (value, granted) => set(permission, value, granted)),
      ),
    ),
  );
}

/** @param {string[]} organizations */
export function organizationsCard(organizations) {
  const editor = listEditor("GitHub organisations", "acme", organizations, (value, granted) =>
    change(call("SetPermission", { name: "", permission: "org", value, granted })),
  );
  return card("GitHub organisations", null, h("div.padded", {}, h("p.muted", {}, "The AI may create repositories in these."), editor));
}
