// Changes go to the server one at a time and in order, while the user goes on. Each waits in the
// tab's outbox until the server has taken or refused it, so an outage or a reload loses none.

import { asJson, ask, complain, counted, find, persist, randomId, say, showWaits } from "./page.js";
import { refresh } from "./regions.js";

const ANSWER_MS = 120_000; // the store lets a writer wait for a minute

// A change is `{ id, summary, method, path, values, pair }`, or an undo: `{ summary, undoes, pair }`.
// `made` has this tab's decisions that can be undone, and `numbers` what the store calls them.
const { outbox = [], made = [], numbers = {} } = JSON.parse(sessionStorage.changes ?? "{}");
let isSending = false;

function remember() {
  sessionStorage.changes = JSON.stringify({ outbox, made, numbers });
  find("#undo").hidden = !made.length;
  if (outbox.length) say(`Saving ${counted(outbox.length, "change")}…`);
  showWaits();
}

/** For each pair that a waiting change is about, whether it will be open to answers afterwards. */
export const waitingPairs = () => new Map(outbox.map((change) => [change.pair, "undoes" in change]));

export function decide(summary, method, path, values, pair) {
  const id = randomId();
  made.push({ id, summary, pair });
  add({ id, summary, method, path, values, pair });
}

/** With no number, this tab's latest decision, and never another person's. Gives its pair. */
export function undo(number) {
  const place = number ? made.findIndex((each) => numbers[each.id] === number) : made.length - 1;
  const [own] = place < 0 ? [] : made.splice(place, 1);
  if (own) add({ summary: `Undone: ${own.summary}`, undoes: own.id, pair: own.pair });
  else if (number) add({ summary: `Decision ${number} is undone.`, undoes: null, number });
  else say("There is nothing to undo.");
  return own?.pair;
}

/** After an erasure, so that no summary shows the person's name again. */
export function dropUndoable() {
  made.length = 0;
  remember();
}

function add(change) {
  outbox.push({ ...change, reviewer: localStorage.reviewer });
  remember();
  sendAll();
}

async function sendAll() {
  if (isSending || !outbox.length) return;
  isSending = true;
  let outcome;
  while (outbox.length) {
    const [change] = outbox;
    outcome = await send(change).catch((error) => {
      const place = made.findIndex((each) => each.id === change.id);
      if (place >= 0) made.splice(place, 1);
      complain(new Error(`Not saved: “${change.summary}” ${error.message}`));
    });
    outbox.shift();
    remember();
  }
  isSending = false;
  say(outcome ?? "");
  refresh();
}

async function send(change) {
  const { id, summary, undoes, number = numbers[undoes] } = change;
  if (undoes && !number) return; // it undoes a change that was refused
  const { method = "POST", path = `/decisions/${number}/undo`, values } = change;
  const headers = { ...(await signed(change.reviewer)), ...(id && { "Idempotency-Key": id }) };
  const attempt = () =>
    ask(`/v1${path}`, { ...asJson(method, values, headers), signal: AbortSignal.timeout(ANSWER_MS) });
  try {
    const { content } = await persist(() => `${counted(outbox.length, "change")} will be sent later.`, attempt);
    if (id) numbers[id] = content.number;
  } catch (error) {
    if (id || error.status !== 404) throw error; // or else it is undone already
  }
  return summary;
}

/** The header that names the reviewer, who is asked for their name once. */
export async function signed(reviewer = localStorage.reviewer) {
  return { "Whoagain-Reviewer": encodeURIComponent((reviewer ?? (await askForName())).toWellFormed()) };
}

export function askForName() {
  const dialog = find("#signing");
  find("input", dialog).value = localStorage.reviewer ?? "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      resolve((localStorage.reviewer = find("input", dialog).value.trim()));
      showReviewer();
    };
  });
}

function showReviewer() {
  find("#reviewer").textContent = localStorage.reviewer || "Your name";
}

addEventListener("beforeunload", (event) => outbox.length && event.preventDefault());
showReviewer();
remember();
sendAll();
