// What both views share: asking the server, telling the user, and buttons and keys.

export const find = (selector, within = document) => within.querySelector(selector);
export const findAll = (selector, within = document) => [...within.querySelectorAll(selector)];
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const copyOf = (template) => find(template).content.firstElementChild.cloneNode(true);

/** Not `randomUUID`, which a page served over plain HTTP lacks. */
export const randomId = () =>
  [...crypto.getRandomValues(new Uint32Array(4))].map((each) => each.toString(36).padStart(7, "0")).join("");

export const asJson = (method, values, headers = {}) => ({
  method,
  headers: { "Content-Type": "application/json", ...headers },
  body: JSON.stringify(values),
});

export function asForm(method, values) {
  const body = new FormData();
  for (const [name, value] of Object.entries(values)) if (value) body.set(name, value);
  return { method, body };
}

const UNREACHABLE = 0;
const SIGNED_OUT = 401;
const PASSING = [UNREACHABLE, SIGNED_OUT, 429, 502, 503, 504];
const RETRY_MS = 1000;

const failure = (status, message) => Object.assign(new Error(message), { status });

/** Gives the response with its `content`, read as `kind`. A refusal is thrown, in the server's words. */
export async function ask(path, options = {}, kind = "json") {
  const lost = () => {
    if (options.signal?.reason?.name === "AbortError") throw options.signal.reason; // not a time-out
    throw failure(UNREACHABLE, "The server cannot be reached.");
  };
  const response = await fetch(path, options).catch(lost);
  if (response.ok) return Object.assign(response, { content: await response[kind]().catch(lost) });
  if (response.status === SIGNED_OUT) throw failure(SIGNED_OUT, "Your sign-in has run out.");
  const refusal = await response.json().catch(() => ({}));
  throw failure(response.status, refusal.detail ?? `The server answered with status ${response.status}.`);
}

const waits = new Map();

/** Repeat `attempt` for as long as its failure may pass. Meanwhile the page shows `describe()`. */
export async function persist(describe, attempt, signal) {
  try {
    for (;;) {
      signal?.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        if (!PASSING.includes(error.status)) throw error;
        waits.set(attempt, { describe, error });
        showWaits();
        await pause(RETRY_MS);
      }
    }
  } finally {
    waits.delete(attempt);
    showWaits();
  }
}

export function showWaits() {
  const all = [...waits.values()];
  const text = all.length ? [all[0].error.message, ...new Set(all.map((each) => each.describe()))].join(" ") : "";
  if (find("#waiting p").textContent !== text) find("#waiting p").textContent = text;
  find("#waiting").hidden = !all.length;
  find("#waiting a").hidden = all[0]?.error.status !== SIGNED_OUT;
}

export function say(text) {
  find("#status").textContent = text;
}

/** Complaints stay until the user dismisses them. */
export function complain(error) {
  if (error.name === "AbortError") return;
  const list = find("#problem [role=alert]");
  if (![...list.children].some((each) => each.textContent === error.message)) {
    list.append(Object.assign(document.createElement("p"), { textContent: error.message, dir: "auto" }));
  }
  find("#problem").hidden = false;
}

export function dismiss() {
  find("#problem [role=alert]").replaceChildren();
  find("#problem").hidden = true;
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A button names its action in `data-action`. With `data-once`, a double click counts once. */
export function onActions(actions, after = () => {}) {
  document.addEventListener("click", ({ target, detail }) => {
    const button = target.closest("[data-action]");
    if (!button || (detail > 1 && "once" in button.dataset)) return;
    actions[button.dataset.action]?.(button);
    after();
  });
}

/** Keys work wherever the focus is, unless they are being typed. Only the `repeating` may be held. */
export function onKeys(actionFor, repeating = []) {
  document.addEventListener("keydown", (event) => {
    const key = event.key?.toLowerCase();
    const isTyped = event.target.matches("input:not([type=checkbox]), textarea, select:not([data-keys])");
    if (isTyped || event.ctrlKey || event.metaKey || event.altKey || find("dialog[open]")) return;
    const action = actionFor(key, event.target);
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || repeating.includes(key)) action();
  });
}

find("#problem button").addEventListener("click", dismiss);
