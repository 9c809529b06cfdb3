// The review page: what each button and key does.

import { change, decide, dropUndoable, send, undo } from "./changes.js";
import { answer, callersInQuestion, play, resume, step } from "./doubts.js";
import { ask, counted, find, findAll, save, say } from "./page.js";
import { go } from "./regions.js";

const TYPING_PAUSE_MS = 250;

// Ticked boxes outlive paging and searching. Each maps a value to its label.
const picked = { callers: new Map(), calls: new Map() };
let shownCaller, receipt, typing;

const actions = {
  same: () => answer("same"),
  different: () => answer("different"),
  skip: () => step(1),
  back: () => step(-1),
  undoLatest: () => undo(),
  undo: (button) => undo(Number(button.value)),
  unpick: () => picked.callers.clear(),
  merge() {
    const [first, ...others] = picked.callers.keys();
    const summary = `Merged ${[...picked.callers.values()].join(", ")}.`;
    decide(summary, ["POST", `/callers/${first}/merge`, { others }]);
    picked.callers.clear();
    find("#roster").focus({ preventScroll: true });
  },
  split() {
    const calls = [...picked.calls.keys()];
    const summary = `Split ${counted(calls.length, "call")} off ${shownCaller}.`;
    decide(summary, ["POST", `/callers/${shownCaller}/split`, { calls }]);
    picked.calls.clear();
    find("#panel-title").focus();
  },
  askToForget: () => find("#forgetting").showModal(),
  forget() {
    const caller = shownCaller;
    change(async () => {
      receipt = await send("DELETE", `/callers/${caller}`);
      picked.callers.delete(caller);
      dropUndoable();
      await go("panel", new URLSearchParams(), { replace: true });
      showReceipt();
      return `${receipt.caller} is forgotten.`;
    });
  },
  saveReceipt: () => save(new Blob([JSON.stringify(receipt, null, 2)]), `receipt-${receipt.number}.json`),
};

const keys = {
  s: actions.same,
  d: actions.different,
  j: actions.skip,
  k: actions.back,
  u: actions.undoLatest,
  1: () => play(0),
  2: () => play(1),
};

function showReceipt() {
  const { number, caller, time, calls, voiceprints, recordings, maybe_theirs } = receipt;
  find("#receipt pre").textContent = [
    `No. ${number}: ${caller} was forgotten on ${new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" })}.`,
    `Erased: ${counted(calls, "call")} and ${counted(voiceprints, "voiceprint")}.`,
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
  const labels = [...picked.callers.values()];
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

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-action]");
  if (!button) return;
  actions[button.dataset.action](button);
  showMarks();
});

document.addEventListener("change", ({ target }) => {
  if (target.type !== "checkbox") return;
  if (target.checked) picked[target.name].set(target.value, target.dataset.label);
  else picked[target.name].delete(target.value);
  showMarks();
});

document.addEventListener("submit", (event) => {
  if (event.target.method === "dialog") return;
  event.preventDefault();
  if (event.target.id === "filter") return search();
  const name = find("#name").value.trim();
  const summary = name ? `${shownCaller} is now ${name}.` : `${shownCaller} has no name.`;
  decide(summary, ["PUT", `/callers/${shownCaller}/name`, { name }]);
});

find("#filter").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_PAUSE_MS);
});

// Keys decide things, so they work only with the focus in the queue, and never by being held.
find("#panel").addEventListener("keydown", (event) => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
  const action = isPlain && find("#queue") && keys[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
  showMarks();
});

document.addEventListener("drawn", ({ target, detail }) => {
  if (target.id === "panel") resume(detail.isRefresh ? detail.old : undefined);
  if (!detail.isRefresh) find("details[open]", target)?.scrollIntoView({ block: "nearest" });
  showMarks();
});

// Media events do not bubble, so they are caught on their way down.
const onMedia = (type, listener) => document.addEventListener(type, listener, { capture: true });
onMedia("play", ({ target }) => findAll("audio").forEach((each) => each === target || each.pause()));
onMedia("error", ({ target }) => target.localName === "audio" && explain(target));
findAll("audio").filter((audio) => audio.error).forEach(explain); // those that failed before this ran

async function explain(audio) {
  const asked = ask(audio.src, { headers: { Range: "bytes=0-0" } });
  const cause = await asked.then(() => "the browser refuses it", (error) => error.message);
  const note = { className: "unplayable", textContent: `Cannot play: ${cause}` };
  audio.replaceWith(Object.assign(document.createElement("p"), note));
}

resume();
showMarks();
find("#panel-title").focus({ preventScroll: true });
