// Shows a unified diff, file by file, with line numbers.

import { append, h, multiline } from "./dom.js";
import { count } from "./format.js";
import { badge, button } from "./widgets.js";

/** @import { DiffFile } from "./messages.js" */
/** @typedef {{kind: "added" | "removed" | "context" | "remark", text: string, before?: number, after?: number, twin?: string}} Line */

/** How many lines are drawn unasked: in one file, and in all. */
const linesAtOnce = 1500;
const sectionStart = "diff --git ";
const signs = { added: "+", removed: "−", context: " ", remark: " " };
const saidElsewhere = /^(index |--- |\+\+\+ |similarity |new file mode 100644|deleted file mode)/;
/** @type {Record<string, string>} */
const escapes = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

/**
 * Undoes git's quoting of the two paths in a section's first line.
 * @param {string} paths
 */
const unquote = (paths) =>
  paths.replace(/"|\\([0-7]{3})|\\(.)/g, (_, octal, letter) =>
    octal ? String.fromCharCode(parseInt(octal, 8)) : (escapes[letter] ?? letter ?? ""),
  );

/**
 * Returns each section's lines by "a/OLD b/NEW".
 * @param {string} patch
 */
function parse(patch) {
  /** @type {Map<string, Line[]>} */
  const sections = new Map();
  /** @type {Line[]} */
  let lines = [];
  let [before, after, isInHunk] = [0, 0, false];
  for (const line of patch.split("\n")) {
    const hunk = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(line);
    if (line.startsWith(sectionStart)) {
      const paths = unquote(line.slice(sectionStart.length));
      lines = sections.get(paths) ?? [];
      sections.set(paths, lines);
      isInHunk = false;
    } else if (hunk) {
      [before, after, isInHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      lines.push({ kind: "remark", text: line });
    } else if (isInHunk && line[0] === "+") lines.push({ kind: "added", text: line.slice(1), after: after++ });
    else if (isInHunk && line[0] === "-") lines.push({ kind: "removed", text: line.slice(1), before: before++ });
    else if (isInHunk && line[0] === " ") lines.push({ kind: "context", text: line.slice(1), before: before++, after: after++ });
    else if (line && !saidElsewhere.test(line)) lines.push({ kind: "remark", text: line });
  }
  sections.forEach(pairUp);
  return sections;
}

/**
 * Where some lines are replaced by as many others, tells each its counterpart.
 * @param {Line[]} lines
 */
function pairUp(lines) {
  const shape = lines.map(({ kind }) => signs[kind]).join("");
  for (const { index: start, 1: removed, 2: added } of shape.matchAll(/(−+)(\+*)/g)) {
    const length = removed.length;
    if (added.length !== length) continue;
    for (let i = start; i < start + length; i++) [lines[i].twin, lines[i + length].twin] = [lines[i + length].text, lines[i].text];
  }
}

/**
 * Marks the words in which a line differs from its counterpart.
 * @param {Line} line
 */
function words({ text, twin }) {
  if (twin === undefined) return multiline(text);
  const [own, other] = [text, twin].map((each) => each.match(/\w+|[^]/gu) ?? []);
  const shortest = Math.min(own.length, other.length);
  let [head, tail] = [0, 0];
  while (head < shortest && own[head] === other[head]) head++;
  while (head + tail < shortest && own.at(-1 - tail) === other.at(-1 - tail)) tail++;
  const [start, middle, end] = [own.slice(0, head), own.slice(head, own.length - tail), own.slice(own.length - tail)].map((part) =>
    multiline(part.join("")),
  );
  return [start, head + tail > 0 ? h("mark", {}, middle) : middle, end];
}

/** @param {Line} line */
function row(line) {
  if (line.kind === "remark") return h("div.remark", {}, multiline(line.text));
  const numbers = [line.before, line.after].map((number) => h("span.number", { "aria-hidden": "true" }, number?.toString()));
  return h(`div.${line.kind}`, {}, numbers, h("span.sign", {}, signs[line.kind]), h("span", {}, words(line)));
}

/**
 * @param {HTMLElement} patch
 * @param {Line[]} lines
 */
function draw(patch, lines) {
  append(patch, lines.slice(0, linesAtOnce).map(row));
  const rest = lines.slice(linesAtOnce);
  if (rest.length === 0) return;
  const showMore = () => {
    more.remove();
    draw(patch, rest);
  };
  /** @type {HTMLElement} */
  const more = h("div.remark", {}, button(`Show more (${count(rest.length, "line")} left)`, showMore));
  patch.append(more);
}

/** @param {{additions: number, deletions: number}} totals */
export const counts = ({ additions, deletions }) =>
  h("span.counts", {}, h("span.plus", {}, `+${additions}`), " ", h("span.minus", {}, `−${deletions}`));

/**
 * @param {DiffFile} file
 * @param {Line[]} lines
 * @param {boolean} isOpen
 */
function fileCard(file, lines, isOpen) {
  const patch = h("div.patch");
  const name = h("strong.mono", {}, file.oldPath && [h("bdi.muted", {}, file.oldPath), " → "], h("bdi", {}, file.path));
  const status =
    file.status !== "modified" &&
    badge(file.status === "deleted" ? "bad" : "plain", file.status === "typeChanged" ? "type changed" : file.status);
  const summary = h("summary", {}, name, status, h("span.spacer"), file.binary ? badge("warn", "binary") : counts(file));
  const details = h("details.card.file", { open: isOpen }, summary, patch);
  const drawOnce = () => details.open && !patch.hasChildNodes() && draw(patch, lines);
  details.addEventListener("toggle", drawOnce);
  drawOnce();
  return details;
}

/**
 * @param {DiffFile[]} files
 * @param {string} patch As much of it as has been loaded.
 */
export function diffCards(files, patch) {
  const sections = parse(patch);
  const unlisted = new Map(sections);
  let budget = linesAtOnce;
  const cards = files.map((file) => {
    const paths = `a/${file.oldPath ?? file.path} b/${file.path}`;
    const lines = sections.get(paths);
    const isOpen = lines !== undefined && budget > 0;
    unlisted.delete(paths);
    budget -= lines?.length ?? 0;
    return fileCard(
      file,
      lines?.length ? lines : [{ kind: "remark", text: file.omitted ?? (lines ? "The file is empty." : "Not loaded yet.") }],
      isOpen,
    );
  });
  // However odd its name, no part of a patch goes unseen.
  return [
    ...cards,
    ...[...unlisted].map(([path, lines]) => fileCard({ path, status: "modified", additions: 0, deletions: 0 }, lines, true)),
  ];
}
