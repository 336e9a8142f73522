// Keeps the page's copy of the broker's state fresh, and tells the views what changed.

import { call, failureOf, follow } from "./api.js";
import { fromHome } from "./format.js";

/** @import { Failure } from "./api.js" */
/** @import * as M from "./messages.js" */

export const maxCalls = 500;
const pollInterval = 1500;
const catalogueLifetime = 15_000;
const redrawDelay = 60;
/** Calls that the owner's programs make by themselves. */
const housekeeping = ["RecordToolchains", "OpenGrant"];
/** The tools that change the registry or a branch. */
const changesCatalogue = /commit|worktree|create_branch/;

/**
 * An owner's call has its RPC's name, and a tool's name is in lower case.
 * @param {M.AuditEntry} entry
 */
export const isOwners = (entry) => /^[A-Z]/.test(entry.tool);

export const state = {
  /** @type {Failure | undefined} Why the state may be out of date. */
  outage: undefined,
  /** @type {M.Status | undefined} */
  status: undefined,
  /** @type {M.Serving | undefined} */
  serving: undefined,
  /** @type {M.Grant[]} */
  grants: [],
  /** @type {M.Jobs} */
  jobs: { jobs: [], killSwitchActive: false },
  /** @type {M.Registry | Failure | undefined} */
  registry: undefined,
  /** @type {M.Pending | Failure | undefined} */
  pending: undefined,
  /** @type {M.AuditEntry[]} Oldest first. */
  calls: [],
  /** Grows with each entry of calls. */
  callsSeen: 0,
  /** callsSeen as of the last poll, for what is too costly to load again after every call. */
  callsPolled: 0,
};

/** The terms on which this console is serving, if it is. */
export const ownGrant = () => state.grants.find((grant) => grant.id === state.serving?.grantId);

/** @param {string} path */
export const shortPath = (path) => fromHome(path, state.serving?.home ?? "");

export const projects = () => (state.registry && "projects" in state.registry ? state.registry.projects : []);

export const pendingBranches = () => (state.pending && "branches" in state.pending ? state.pending.branches : []);

const changes = new EventTarget();
let redraw = 0;

export function announce() {
  clearTimeout(redraw);
  redraw = 0;
  changes.dispatchEvent(new Event("change"));
}

/**
 * Calls render now, and until the signal whenever what select returns has changed.
 * @template Selected
 * @param {AbortSignal} signal
 * @param {() => Selected} select
 * @param {(selected: Selected) => unknown} render
 */
export function watch(signal, select, render) {
  let rendered = "";
  const check = () => {
    const selected = select();
    const fingerprint = JSON.stringify([selected], (_, value) => (value instanceof Error ? value.message : value));
    if (fingerprint === rendered) return;
    rendered = fingerprint;
    render(selected);
  };
  changes.addEventListener("change", check, { signal });
  check();
}

let catalogueReadAt = -Infinity;
let refreshing = Promise.resolve();

async function read() {
  try {
    const status = await call("GetStatus", {});
    const [serving, { grants }, jobs] = await Promise.all([call("GetServing", {}), call("ListGrants", {}), call("ListJobs", {})]);
    Object.assign(state, { status, serving, grants, jobs, outage: undefined, callsPolled: state.callsSeen });
    if (performance.now() - catalogueReadAt > catalogueLifetime) {
      catalogueReadAt = performance.now();
      announce();
      [state.registry, state.pending] = await Promise.all([
        call("DescribeRegistry", {}).catch(failureOf),
        call("ListPending", {}).catch(failureOf),
      ]);
    }
  } catch (error) {
    state.outage = failureOf(error);
    catalogueReadAt = -Infinity;
  }
  announce();
}

/** Reads take turns, so that an older answer never replaces a newer one. */
const queueRead = () => (refreshing = refreshing.catch(reportError).then(read));

/** Reads everything again, as after a change. */
export function refresh() {
  catalogueReadAt = -Infinity;
  return queueRead();
}

/** @param {AbortSignal} signal */
export async function keepFresh(signal) {
  follow("ReadAuditLog", { follow: true, last: maxCalls }, signal, ({ entry }, isFirst) => {
    if (isFirst) state.calls = [];
    if (entry.result === "ok" && housekeeping.includes(entry.tool)) return;
    if (state.calls.push(entry) > maxCalls) state.calls.shift();
    state.callsSeen++;
    if (isOwners(entry) || changesCatalogue.test(entry.tool)) catalogueReadAt = -Infinity;
    redraw ||= setTimeout(announce, redrawDelay);
  });
  while (!signal.aborted) {
    await new Promise((resolve) => setTimeout(resolve, pollInterval));
    if (!document.hidden) await queueRead();
  }
}
