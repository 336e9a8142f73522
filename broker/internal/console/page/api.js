// Calls the console's server, which relays most calls to the broker.

/** @import { Methods, Explanation } from "./messages.js" */

// Unlike a cookie, session storage belongs to one port, and it survives a reload.
const tokenKey = "devrunner-token";
const retryDelay = 1000;

export class Failure extends Error {
  /** @param {Explanation} explanation */
  constructor({ code, cause, next }) {
    super(cause);
    this.code = code;
    this.next = next;
  }
}

/** @param {unknown} error */
export const failureOf = (error) => (error instanceof Failure ? error : new Failure({ code: "", cause: String(error), next: "" }));

/**
 * @param {string} path
 * @param {string | null} secret
 * @param {RequestInit} [options]
 */
async function post(path, secret, options) {
  const response = await fetch(path, { ...options, method: "POST", headers: { Authorization: `Bearer ${secret}` } }).catch(() => {
    throw new Failure({
      code: "CONSOLE_GONE",
      cause: "The console has stopped.",
      next: "Run `devrunner console` again; it opens a new tab.",
    });
  });
  if (response.ok) return response;
  const code = response.status === 401 ? "SIGNED_OUT" : "";
  throw new Failure({ code, cause: (await response.text()).trim(), next: "" });
}

/** Trades the one-time secret of a link for this tab's token. */
export async function signIn() {
  const secret = /^#secret=(\w+)$/.exec(location.hash)?.[1];
  if (!secret) return;
  history.replaceState(null, "", location.pathname);
  try {
    sessionStorage.setItem(tokenKey, await (await post("session", secret)).text());
  } catch {
    // The first call shows whether an earlier token still holds.
  }
}

/**
 * Hands over each result of a call as it arrives.
 * @template {keyof Methods} Name
 * @param {Name} method
 * @param {Methods[Name][0]} request
 * @param {(result: Methods[Name][1]) => void} receive
 * @param {AbortSignal} [signal]
 */
async function stream(method, request, receive, signal) {
  const response = await post(`api/${method}`, sessionStorage.getItem(tokenKey), { body: JSON.stringify(request), signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const lines = chunk.value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      const { result, error } = JSON.parse(line);
      if (error) throw new Failure(error);
      receive(result);
    }
  }
}

/**
 * @template {keyof Methods} Name
 * @param {Name} method
 * @param {Methods[Name][0]} request
 * @returns {Promise<Methods[Name][1]>}
 */
export const call = (method, request) =>
  new Promise((resolve, reject) => {
    stream(method, request, resolve).then(() => reject(new Error("The console gave no answer.")), reject);
  });

/**
 * Keeps a stream open until the signal, starting it anew whenever it ends. A hidden
 * tab lets go of it, since a browser has only six connections for all of its tabs.
 * @template {keyof Methods} Name
 * @param {Name} method
 * @param {Methods[Name][0]} request
 * @param {AbortSignal} signal
 * @param {(result: Methods[Name][1], isFirst: boolean) => void} receive
 */
export async function follow(method, request, signal, receive) {
  while (!signal.aborted) {
    const attempt = new AbortController();
    const untilEnded = { signal: attempt.signal };
    const ended = new Promise((resolve) => attempt.signal.addEventListener("abort", resolve));
    signal.addEventListener("abort", () => attempt.abort(), untilEnded);
    document.addEventListener("visibilitychange", () => attempt.abort(), untilEnded);
    if (!document.hidden) {
      let received = 0;
      const retry = () => setTimeout(() => attempt.abort(), retryDelay);
      stream(method, request, (result) => receive(result, received++ === 0), attempt.signal).then(retry, retry);
    }
    await ended;
  }
}
