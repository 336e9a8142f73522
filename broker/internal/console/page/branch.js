// One branch's review: its warnings, commits and diff. What lands is the commit on screen.

import { call } from "./api.js";
import { counts, diffCards } from "./diff.js";
import { fill, h } from "./dom.js";
import { clock, count } from "./format.js";
import { icon } from "./icons.js";
import { pendingBranches, shortPath, watch } from "./state.js";
import { button, card, change, confirm, empty, failureNotice, heading, loader, loading, notice, toast } from "./widgets.js";

/** @import { Commit, PendingBranch, Review } from "./messages.js" */

const pagesAtOnce = 10;

/** @param {string} commit */
const short = (commit) => commit.slice(0, 10);

/** @param {Review} review */
function warningsNotice({ warnings }) {
  const items = warnings.map(({ path, detail }) => h("li", {}, path && [h("code", {}, path), " "], detail));
  return items.length > 0 && notice("warn", "Look closely: these may run on your machine, or cannot be shown", h("ul.warnings", {}, items));
}

/** @param {Commit} commit */
const commitRow = ({ commit, subject, author, date }) =>
  h(
    "li.setting.commit",
    {},
    h("strong.label", {}, subject),
    h("span.muted", {}, h("bdi", {}, author), ` · ${clock(date)}`),
    h("code", {}, short(commit)),
  );

/**
 * Adds further pages to a review's diff.
 * @param {Review} review
 * @param {number} pages
 */
async function readOn({ pending, diff }, pages) {
  for (let left = pages; left > 0 && diff.nextCursor; left--) {
    const { diff: page } = await call("GetReview", {
      project: pending.sourceProject,
      branch: pending.branch,
      commit: pending.commit,
      cursor: diff.nextCursor,
    });
    Object.assign(diff, { files: diff.files.concat(page.files), diff: diff.diff + page.diff, nextCursor: page.nextCursor });
  }
}

/** @param {Review} review */
function filesSection(review) {
  const section = h("div.stack.files");
  const { diff } = review;
  const draw = () =>
    fill(
      section,
      h("div.controls", {}, h("h2", {}, `${count(diff.totalFiles, "file")} changed`), counts(diff)),
      diffCards(diff.files, diff.diff),
      diff.nextCursor &&
        h(
          "div",
          {},
          button("Load more of the diff", () => readOn(review, pagesAtOnce).finally(draw)),
        ),
    );
  draw();
  return section;
}

/**
 * @param {PendingBranch} pending
 * @param {boolean} drop
 */
async function removeWorktree({ sourceProject, branch, worktree }, drop) {
  const { savedTo, deletedCommit } = await change(call("RemoveWorktree", { project: worktree || sourceProject, branch, drop }));
  location.hash = "#review";
  toast(drop ? `Dropped ${branch}` : "Removed the worktree", [
    ...(savedTo ? [`Its files that git did not hold are in ${shortPath(savedTo)}`] : []),
    ...(deletedCommit ? [`Until git prunes it, \`git branch NAME ${short(deletedCommit)}\` brings the branch back.`] : []),
  ]);
}

/** @param {PendingBranch} pending */
async function drop(pending) {
  const consequence = "Its jobs are stopped, its uncommitted files are saved, and the branch and its worktree are deleted.";
  if (await confirm(`Drop ${pending.branch}?`, consequence, "Drop", "danger")) await removeWorktree(pending, true);
}

/** @param {Review} review */
function confirmLanding(review) {
  const { sourceProject, branch, targetBranch, commit } = review.pending;
  const consequence = [
    h(
      "p",
      {},
      "This merges ",
      h("code", {}, short(commit)),
      ` into ${targetBranch} in your checkout of ${sourceProject}. No hook runs, and nothing is pushed.`,
    ),
    warningsNotice(review),
    review.diff.nextCursor && notice("warn", "You have not loaded the whole diff."),
  ];
  return confirm(`Land ${branch}?`, consequence, "Land");
}

/**
 * @param {AbortSignal} signal
 * @param {string} project
 * @param {string} branch
 */
export function branchView(signal, project, branch) {
  const [body, news] = [h("div.stack", {}, heading(branch, project), loading()), h("div.news")];
  const load = loader(body);
  /** @type {PendingBranch | undefined} */
  let shown;

  /** @param {Review} review */
  async function land(review) {
    const { pending } = review;
    if (!(await confirmLanding(review))) return;
    try {
      const landed = await change(call("Land", { project, branch, commit: pending.commit, targetBranch: pending.targetBranch }));
      shown = undefined;
      const hasMore = landed.newerCommits > 0;
      const next = hasMore
        ? button("Review the newer commits", show, "primary")
        : pending.worktree && button("Remove the worktree", () => removeWorktree(pending, false), "primary");
      const advice = `${pending.targetBranch} is now at ${short(landed.commit)}.${hasMore ? ` The branch has ${count(landed.newerCommits, "newer commit")}, which did not land.` : ""}`;
      fill(body, heading(branch, project), h("section.card", { role: "status" }, empty("check", "Landed", advice, next)));
    } catch (error) {
      fill(news, failureNotice(error));
    }
  }

  /** @param {Review} review */
  function render(review) {
    const { pending, commits, uncommittedFiles } = review;
    const canLand = pending.ahead > 0;
    shown = pending;
    fill(news);
    return [
      heading(
        branch,
        `${project} · ${count(pending.ahead, "commit")} ahead of ${pending.targetBranch || "a detached HEAD"}`,
        !canLand && pending.worktree && button("Remove the worktree", () => removeWorktree(pending, false)),
        button("Drop…", () => drop(pending)),
        canLand && button([icon("check"), "Land…"], () => land(review), "primary"),
      ),
      news,
      warningsNotice(review),
      uncommittedFiles > 0 &&
        notice("plain", `The worktree has uncommitted changes in ${count(uncommittedFiles, "file")}. They will not land.`),
      canLand
        ? [
            card(
              commits.length < pending.ahead ? `The last ${commits.length} commits` : "Commits",
              null,
              h("ol.commits", {}, commits.map(commitRow)),
            ),
            filesSection(review),
          ]
        : h("section.card", {}, empty("branch", "Nothing to land", "Your checkout has every commit of this branch.")),
    ];
  }

  function show() {
    return load(async () => {
      const review = await call("GetReview", { project, branch });
      await readOn(review, pagesAtOnce - 1);
      return render(review);
    });
  }

  // The diff never changes under the reader: a branch that has moved is only announced.
  const tip = () => pendingBranches().find((each) => each.sourceProject === project && each.branch === branch)?.commit;
  watch(signal, tip, (commit) => {
    if (shown && commit && commit !== shown.commit)
      fill(news, notice("plain", "The branch has moved on since you opened it.", h("p", {}, button("Show the latest", show))));
  });
  show();
  return [h("a.back", { href: "#review" }, "← Review"), body];
}
