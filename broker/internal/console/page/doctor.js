// The Doctor view: the findings of `devrunner doctor`.

import { call } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./icons.js";
import { button, heading, loader, loading, notice, prose } from "./widgets.js";

/** @import { Finding } from "./messages.js" */

const looks = /** @type {const} */ ({ failed: ["bad", "cross"], warning: ["warn", "warning"], ok: ["good", "check"] });

/** @param {Finding} finding */
function row({ part, status, detail, fix }) {
  const [tone, picture] = looks[status];
  const mark = h(`span.mark.${tone}`, { role: "img", "aria-label": status }, icon(picture));
  return h(
    "div.setting.finding",
    {},
    mark,
    h("div.label", {}, h("strong", {}, part), h("p", {}, prose(detail)), fix && h("p.fix", {}, prose(fix))),
  );
}

async function diagnose() {
  const { findings } = await call("Diagnose", {});
  const [failed, warnings, fine] = Object.keys(looks).map((status) => findings.filter((finding) => finding.status === status));
  const verdict =
    failed.length > 0
      ? notice("bad", `${count(failed.length, "check")} failed`)
      : notice("good", warnings.length > 0 ? `devrunner works, with ${count(warnings.length, "warning")}` : "Everything works");
  return [verdict, h("section.card", {}, [...failed, ...warnings, ...fine].map(row))];
}

export function doctorView() {
  const body = h("div.stack", {}, loading("Trying each part. This can take a few seconds…"));
  const load = loader(body);
  load(diagnose);
  return [
    heading(
      "Doctor",
      "Each part is really tried on this machine.",
      button("Check again", () => load(diagnose)),
    ),
    body,
  ];
}
