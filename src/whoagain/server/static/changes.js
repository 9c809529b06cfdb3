// A decision relinks the store, which is slow for a large one. So changes are sent in the
// background, one at a time and in order, while the user goes on.

import { ask, complain, counted, find, say } from "./page.js";
import { refresh } from "./regions.js";

let sent = Promise.resolve();
let waiting = 0;
const undoable = [];

/** `work` changes the store and answers with what to tell the user. */
export function change(work) {
  complain();
  say(`Saving ${counted(++waiting, "change")}…`);
  sent = sent.then(async () => {
    const outcome = await work().catch(complain);
    say(--waiting ? `Saving ${counted(waiting, "change")}…` : (outcome ?? ""));
    find("#undo").hidden = !undoable.length;
    if (!waiting) refresh();
  });
}

export async function send(method, path, values) {
  const options = { method, headers: { "Content-Type": "application/json" } };
  return (await ask(`/v1${path}`, { ...options, body: JSON.stringify(values) })).json();
}

/** `onRevoked` is called if the decision is refused, or later undone. */
export function decide(summary, request, onRevoked = () => {}) {
  change(async () => {
    const { number } = await send(...request).catch((error) => {
      onRevoked();
      throw new Error(`Not saved: ${summary} ${error.message}`);
    });
    undoable.push({ number, summary, onRevoked });
    return summary;
  });
}

/** With no number, the latest decision made on this page: never another person's. */
export function undo(number) {
  change(async () => {
    const place = undoable.findLastIndex((each) => [undefined, each.number].includes(number));
    const own = undoable[place];
    if (!own && !number) return "There is nothing to undo.";
    await send("POST", `/decisions/${number ?? own.number}/undo`);
    if (!own) return `Decision ${number} is undone.`;
    undoable.splice(place, 1);
    own.onRevoked();
    return `Undone: ${own.summary}`;
  });
}

/** After an erasure, so that no summary shows the person's name again. */
export function dropUndoable() {
  undoable.length = 0;
}

addEventListener("beforeunload", (event) => waiting && event.preventDefault());
