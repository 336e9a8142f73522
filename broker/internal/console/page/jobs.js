// Lists the jobs, and follows the output of one.

import { call, follow } from "./api.js";
import { fill, h, keepingEnd, multiline } from "./dom.js";
import { clock } from "./format.js";
import { announce, state, watch } from "./state.js";
import { badge, button, card, change, copyButton } from "./widgets.js";

/** @import { Job } from "./messages.js" */

const maxOutputChars = 100_000;
const finishedShown = 3;

/** @param {Job} job */
function outcome({ state: phase, exitCode, reason }) {
  if (phase !== "done") return badge(phase === "running" ? "good" : "plain", phase);
  if (reason) return badge("warn", reason.toLowerCase().replaceAll("_", " "));
  return exitCode ? badge("bad", `exit ${exitCode}`) : badge("plain", "done");
}

/**
 * @param {Job} job
 * @param {AbortSignal} signal
 */
function outputPane({ id, title }, signal) {
  let text = "";
  let frame = 0;
  const output = h("div.output", { role: "region", "aria-label": "Job output", tabindex: 0, "data-empty": "No output so far." });
  const draw = () => {
    frame = 0;
    keepingEnd(output, () => fill(output, multiline(text.replace(/\r+\n?/g, "\n"))));
  };
  const following = new AbortController();
  signal.addEventListener("abort", () => following.abort());
  let isDone = false;
  follow("FollowJob", { id }, following.signal, ({ stdout, stderr, job }, isFirst) => {
    // A finished job may send several pages, so its end shows only when the stream starts over.
    if (isFirst && isDone) return following.abort();
    isDone = job.state === "done";
    text = ((isFirst ? "" : text) + stdout + stderr).slice(-maxOutputChars);
    frame ||= requestAnimationFrame(draw);
  });
  return [
    h(
      "div.controls.caption",
      {},
      h("span.muted", {}, "Output of ", h("span.mono", {}, title)),
      copyButton("output", () => text),
    ),
    output,
  ];
}

/** @param {AbortSignal} signal */
export function jobsCard(signal) {
  const [list, pane] = [h("div"), h("div")];
  /** @type {string | undefined} The job whose output is shown. Until the owner chooses, it is the first to run. */
  let openId;
  let following = new AbortController();
  signal.addEventListener("abort", () => following.abort());

  /** @param {Job} job */
  function row(job) {
    const isOpen = job.id === openId;
    const flip = () => {
      openId = isOpen ? "" : job.id;
      announce();
    };
    return h(
      "div.setting",
      {},
      h(
        "div.label",
        {},
        h("strong.mono", {}, job.title),
        h("p", {}, [job.project, clock(job.createdAt), job.state !== "done" && job.progress].filter(Boolean).join(" · ")),
      ),
      h(
        "div.controls",
        {},
        outcome(job),
        button(isOpen ? "Hide output" : "Show output", flip, "quiet", { "data-key": job.id }),
        job.state !== "done" &&
          button("Cancel", () => change(call("CancelJob", { id: job.id })), "normal", { "aria-label": `Cancel ${job.title}` }),
      ),
    );
  }

  const shown = () => {
    const unfinished = state.jobs.jobs.filter((job) => job.state !== "done");
    openId ??= unfinished.find((job) => job.state === "running")?.id;
    return [
      ...unfinished,
      ...state.jobs.jobs.filter((job) => job.state === "done").filter((job, i) => i < finishedShown || job.id === openId),
    ];
  };
  watch(
    signal,
    () => ({ jobs: shown(), openId }),
    ({ jobs }) =>
      fill(
        list,
        jobs.length > 0
          ? jobs.map(row)
          : h("p.padded.muted", {}, "Nothing is running. Commands and downloads appear here with their output."),
      ),
  );
  const opened = () => state.jobs.jobs.find((job) => job.id === openId);
  watch(
    signal,
    () => opened()?.id,
    () => {
      const job = opened();
      following.abort();
      following = new AbortController();
      fill(pane, job && outputPane(job, following.signal));
    },
  );
  return card("Jobs", null, list, pane);
}
