// The review page: what each button and key does.

import { askForName, decide, dropUndoable, signed, undo } from "./changes.js";
import { answer, callersInQuestion, play, reopen, resume, step } from "./doubts.js";
import { ask, complain, counted, find, findAll, onActions, onKeys, save, say } from "./page.js";
import { go, refresh } from "./regions.js";

const TYPING_PAUSE_MS = 250;

// Ticked boxes outlive paging and searching. Each maps a value to its box's data.
const picked = { callers: new Map(), calls: new Map() };
let shownCaller, receipt, typing;

/** Every request about a caller says which version of them the user saw, and is refused if that is past. */
const seen = (...versions) => new URLSearchParams(versions.map((version) => ["seen", version]));
const aboutShown = (action = "") => `/callers/${shownCaller}${action}?${seen(find("#caller").dataset.version)}`;

/** Unlike a decision, it never waits to be sent at a time when nobody watches. */
async function askNow(method, path, failure, kind) {
  try {
    return (await ask(`/v1${path}`, { method, headers: await signed() }, kind)).content;
  } catch (error) {
    complain(new Error(`${failure}: ${error.message}`));
    refresh();
  }
}

const actions = {
  same: () => answer("same"),
  different: () => answer("different"),
  skip: () => step(1),
  back: () => step(-1),
  undoLatest: () => reopen(undo()),
  undo: (button) => reopen(undo(Number(button.value))),
  sign: askForName,
  unpick: () => picked.callers.clear(),
  merge() {
    const [first, ...others] = picked.callers.keys();
    const boxes = [...picked.callers.values()];
    const summary = `Merged ${boxes.map((box) => box.label).join(", ")}.`;
    decide(summary, "POST", `/callers/${first}/merge?${seen(...boxes.map((box) => box.version))}`, { others });
    picked.callers.clear();
    find("#roster").focus({ preventScroll: true });
  },
  split() {
    const calls = [...picked.calls.keys()];
    decide(`Split ${counted(calls.length, "call")} off ${shownCaller}.`, "POST", aboutShown("/split"), { calls });
    picked.calls.clear();
    find("#panel-title").focus();
  },
  async export() {
    const name = `${shownCaller}.json`;
    const data = await askNow("GET", aboutShown("/export"), "Not exported", "blob");
    if (data) save(data, name);
  },
  askToForget: () => find("#forgetting").showModal(),
  async forget() {
    say("Erasing…");
    receipt = await askNow("DELETE", aboutShown(), "Not forgotten");
    if (!receipt) return say("");
    picked.callers.delete(receipt.caller);
    dropUndoable();
    await go("panel", new URLSearchParams(), { replace: true });
    refresh();
    showReceipt();
    say(`${receipt.caller} is forgotten.`);
  },
  saveReceipt: () => save(new Blob([JSON.stringify(receipt, null, 2)]), `receipt-${receipt.number}.json`),
};

const queueKeys = {
  s: actions.same,
  d: actions.different,
  j: actions.skip,
  k: actions.back,
  1: () => play(0),
  2: () => play(1),
};

function showReceipt() {
  const { number, caller, time, calls, voiceprints, recordings, maybe_theirs, pending } = receipt;
  find("#receipt pre").textContent = [
    `No. ${number}: ${caller} was forgotten on ${new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" })}.`,
    `Erased: ${counted(calls, "call")} and ${counted(voiceprints, "voiceprint")}.`,
    pending && `Not finished yet: ${pending}`,
    maybe_theirs.length && `Kept, but may be theirs: ${maybe_theirs.join(", ")}`,
    recordings.length && `These recordings are not deleted:\n${recordings.join("\n")}`,
  ]
    .filter(Boolean)
    .join("\n\n");
  find("#receipt").showModal();
}

function showMarks() {
  if (shownCaller !== find("#caller")?.dataset.caller) picked.calls.clear();
  shownCaller = find("#caller")?.dataset.caller;
  const inView = [shownCaller, ...callersInQuestion()];
  for (const row of findAll("#roster tbody tr")) {
    row.classList.toggle("shown", inView.includes(row.dataset.caller));
  }
  for (const box of findAll("[type=checkbox]")) box.checked = picked[box.name].has(box.value);
  const labels = [...picked.callers.values()].map((box) => box.label);
  find("#picked").hidden = !labels.length;
  find("#picked p").textContent = `${labels.length} picked: ${labels.join(", ")}`;
  find("[data-action=merge]").disabled = labels.length < 2;
  find("#split")?.toggleAttribute("disabled", !picked.calls.size);
}

async function search() {
  clearTimeout(typing);
  await go("roster", new FormData(find("#filter")), { replace: true });
  say(find("#total").textContent);
}

onActions(actions, showMarks);
onKeys((key) => {
  const action = key === "u" ? actions.undoLatest : find("#queue") && queueKeys[key];
  return action && (() => [action(), showMarks()]);
});

document.addEventListener("change", ({ target }) => {
  if (target.type !== "checkbox") return;
  if (target.checked) picked[target.name].set(target.value, { ...target.dataset });
  else picked[target.name].delete(target.value);
  showMarks();
});

document.addEventListener("submit", (event) => {
  if (event.target.method === "dialog") return;
  event.preventDefault();
  if (event.target.id === "filter") return search();
  const field = find("#naming input");
  const [name, was] = [field.value.trim().replace(/\s+/g, " "), field.defaultValue];
  if (name === was) return;
  field.value = field.defaultValue = name;
  const summary = name ? `${shownCaller} is now ${name}.` : `${shownCaller} has no name.`;
  decide(summary, "PUT", aboutShown("/name"), { name, was });
});

find("#filter").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE_MS);
});

document.addEventListener("drawn", ({ target, detail }) => {
  if (target.id === "panel") resume(detail.isRefresh);
  if (!detail.isRefresh) find("details[open]", target)?.scrollIntoView({ block: "nearest" });
  showMarks();
});

// Media events do not bubble, so they are caught on their way down.
const onMedia = (type, listener) => document.addEventListener(type, listener, { capture: true });
onMedia("play", ({ target }) => findAll("audio").forEach((each) => each === target || each.pause()));
// Chromium's player keeps every key for itself once it has been clicked.
onMedia("focus", ({ target }) => {
  if (target.localName === "audio" && !target.matches(":focus-visible")) find("#panel-title").focus({ preventScroll: true });
});
onMedia("error", ({ target }) => target.localName === "audio" && explain(target));
findAll("audio").filter((audio) => audio.error).forEach(explain); // those that failed before this ran

async function explain(audio) {
  const asked = ask(audio.src, { headers: { Range: "bytes=0-0" } }, "blob");
  const cause = await asked.then(() => "the browser refuses it", (error) => error.message);
  const note = { className: "unplayable", textContent: `Cannot play: ${cause}` };
  audio.replaceWith(Object.assign(document.createElement("p"), note));
}

resume();
showMarks();
find("#panel-title").focus({ preventScroll: true });
