// Finish a labelled transcript: what each button and key does to the current line.

import { Draft, needsCheck, wordsOf } from "./draft.js";
import { drawLines, drawSpeakers, offerSpeakers, PAGE_LINES } from "./lines.js";
import { asForm, ask, complain, copyOf, counted, find, findAll, onActions, onKeys, persist, save, say } from "./page.js";
import * as player from "./player.js";
import { keep } from "./shelf.js";

const FORMATS = { docx: "Word", xlsx: "Excel", html: "Web page", turns: "Text, by turn", txt: "Text, by line" };

let draft, currentId, edited;

const current = () => draft.byId.get(currentId);
const lineAt = (element) => draft.byId.get(element.closest("#lines li")?.dataset.key);

/** Until `signal`, which leaves nothing of it on the page. */
export function edit(kept, signal) {
  draft = new Draft(kept, draw, signal);
  currentId = draft.steps.findLast((step) => step.line)?.line ?? "0";
  const { labelled, summary, input } = draft;
  const others = labelled.converts_to.map((name) => new Option(FORMATS[name] ?? name.toUpperCase(), name));
  find("#format").replaceChildren(...(labelled.transcription ? [] : [new Option("Same format", "")]), ...others);
  find("#format").value = labelled.transcription ? "docx" : "";
  find("#file-name").textContent = summary.name;
  find("#warning").textContent = labelled.warning;
  find("#spreads").checked = !input.hasAudio;
  find("#spreading").hidden = input.hasAudio;
  showRecording();
  draw();
  moveTo(current());
  say(`${counted(draft.lines.length, "line")}, ${counted(draft.speakers.size, "speaker")}.`);
  signal.addEventListener("abort", () => {
    for (const dialog of findAll("dialog")) dialog.close();
    for (const list of findAll("#lines, #speakers")) list.replaceChildren();
    player.load();
    draft = undefined;
  });
}

export const openDraft = () => draft;
export const wantsRecording = () => draft && !draft.recording && draft.lines.some((line) => line.start_s !== null);

export function addRecording(recording) {
  draft.recording = recording;
  showRecording();
  say("Click a line to hear it. To go by the voices too, press Label again.");
  keep(draft.id, { recording }).catch(() => complain(new Error(`This browser cannot keep ${recording.name}.`)));
}

function showRecording() {
  player.load(draft.recording);
  find("#add-recording").hidden = !wantsRecording();
}

function draw() {
  if (!current()) currentId = draft.lines[0].id; // a split was undone in another tab
  drawSpeakers(draft);
  drawLines(draft, current());
  find("#undo").disabled = !draft.steps.length;
  find("#moved").hidden = !draft.justMoved.length;
  find("#moved p").textContent = `${counted(draft.justMoved.length, "nearby line")} changed too.`;
}

function moveTo(line, { focus = true } = {}) {
  currentId = line.id;
  drawLines(draft, line);
  const item = find("#lines [aria-current=true]");
  if (focus) item.focus({ preventScroll: true });
  item.scrollIntoView({ block: "nearest" });
}

function goTo(line) {
  moveTo(line);
  if (player.isPlayingOn()) player.play(line.start_s);
}

function step(by) {
  const { lines } = draft;
  goTo(lines[Math.min(Math.max(lines.indexOf(current()) + by, 0), lines.length - 1)]);
}

function hear() {
  const next = draft.lines[draft.lines.indexOf(current()) + 1];
  player.play(current().start_s, current().end_s ?? next?.start_s ?? Infinity);
}

function setSpeaker(speaker, line = current()) {
  if (!speaker || (line.checked && line.speaker === speaker)) return;
  currentId = line.id;
  draft.add({ kind: "speaker", line: line.id, speaker, ...(find("#spreads").checked ? {} : { moved: {} }) });
  moveTo(current());
  say(`Line ${draft.lines.indexOf(current()) + 1} is by ${draft.nameOf(speaker)}.`);
}

function showDialog(dialog) {
  player.stop();
  edited = currentId;
  find(dialog).showModal();
}

const actions = {
  confirm: (button) => setSpeaker(lineAt(button).speaker, lineAt(button)),
  play: () => (player.isPlaying() ? player.stop() : player.play(current().start_s)),
  nextDoubtful() {
    const after = draft.lines.indexOf(current()) + 1;
    const line = draft.lines.slice(after).find(needsCheck) ?? draft.lines.find(needsCheck);
    if (!line) return say("No doubtful line is left.");
    moveTo(line);
    find("#lines [aria-current=true]").scrollIntoView({ block: "center" });
    hear();
  },
  mend() {
    find("#mending textarea").value = current().text;
    showDialog("#mending");
  },
  split() {
    const words = wordsOf(current());
    if (words.length < 2 || !current().speaker) return say("A line needs a speaker and two words to be split.");
    const choices = words.map((word, index) => {
      const choice = copyOf("#word");
      Object.assign(find("input", choice), { value: index, disabled: index === 0, checked: index === 1 });
      find("span", choice).textContent = word;
      return choice;
    });
    find("#words").replaceChildren(...choices);
    const other = [...draft.speakers].find((each) => each !== current().speaker) ?? draft.unusedSpeaker;
    offerSpeakers(find("#splitting select"), draft, other);
    showDialog("#splitting");
    find("#words :checked").focus();
  },
  undo() {
    if (!draft.steps.length) return say("There is nothing to undo.");
    currentId = draft.steps.at(-1).line ?? currentId;
    draft.undo();
    moveTo(current());
    say("Undone.");
  },
  putBack() {
    draft.putBack();
    moveTo(current());
  },
  turnPage(button) {
    const place = draft.lines.indexOf(current());
    step(Number(button.value) * PAGE_LINES - (place % PAGE_LINES));
  },
  closeDialog: (button) => button.closest("dialog").close(),
};

const keys = {
  j: () => step(1),
  k: () => step(-1),
  n: actions.nextDoubtful,
  c: () => setSpeaker(current().speaker),
  0: () => setSpeaker(draft.unusedSpeaker),
  e: actions.mend,
  s: actions.split,
  u: actions.undo,
  p: hear,
};
// A control that has the focus needs these for itself.
const lineKeys = { arrowdown: keys.j, arrowup: keys.k, " ": actions.play, enter: keys.c };

onActions(actions);
onKeys(
  (key, target) => {
    if (!draft) return;
    if (/^[1-9]$/.test(key)) return () => setSpeaker([...draft.speakers][key - 1]);
    return keys[key] ?? (target.matches("body, #lines li") && lineKeys[key]);
  },
  ["j", "k", "arrowdown", "arrowup"],
);

player.onTime((time_s) => {
  const isChoosing = document.activeElement.matches("#lines select");
  const ahead = draft.lines.slice(draft.lines.indexOf(current()) + 1);
  const later = ahead.findIndex((line) => line.start_s > time_s);
  const reached = ahead.slice(0, later < 0 ? undefined : later).findLast((line) => line.start_s !== null);
  if (reached && !isChoosing) moveTo(reached, { focus: document.activeElement.matches("#lines li") });
});

find("#lines").addEventListener("change", ({ target }) => setSpeaker(target.value, lineAt(target)));
find("#lines").addEventListener("focusin", ({ target }) => {
  if (lineAt(target) === current()) return;
  currentId = lineAt(target).id;
  drawLines(draft, current());
});
find("#lines").addEventListener("click", ({ target, detail }) => {
  if (!lineAt(target) || target.closest("select, button")) return;
  currentId = lineAt(target).id;
  drawLines(draft, current());
  if (detail === 2) actions.mend();
  else if (player.isPlayingOn()) player.play(current().start_s);
  else hear();
});

find("#speakers").addEventListener("change", ({ target }) => {
  const speaker = target.closest("li").dataset.key;
  target.value = target.value.trim() || speaker;
  if (target.value !== draft.nameOf(speaker)) draft.add({ kind: "name", speaker, name: target.value });
});

find("#speakers").addEventListener("keydown", ({ key, isComposing }) => {
  if (key === "Enter" && !isComposing) moveTo(current());
});

find("#mending textarea").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
});
find("#mending form").addEventListener("submit", ({ target }) => {
  const text = wordsOf({ text: target.text.value }).join(" ");
  if (text !== draft.byId.get(edited).text) draft.add({ kind: "text", line: edited, text });
});
find("#splitting form").addEventListener("submit", ({ target }) => {
  draft.add({ kind: "split", line: edited, word: Number(target.word.value), speaker: target.speaker.value });
});
for (const dialog of findAll("dialog")) dialog.addEventListener("close", () => draft && moveTo(current()));

// The file has the lines as they stand at this moment, whatever is corrected while it is made.
find("#saving").addEventListener("submit", async (event) => {
  event.preventDefault();
  const lines = new Blob([JSON.stringify(draft.finished)]);
  const request = asForm("POST", { file: draft.input.transcript, lines, to: find("#format").value });
  try {
    const attempt = () => ask("/v1/label/finish", request, "blob");
    const { content, headers } = await persist(() => "The download waits.", attempt);
    const name = decodeURIComponent(headers.get("Content-Disposition").split("''")[1]);
    save(content, name);
    const note = " It is written anew to hold your changes, without the original's styles or extra fields.";
    say(`Downloaded ${name}.${headers.has("Whoagain-Written-Anew") ? note : ""}`);
  } catch (error) {
    complain(error);
  }
});

addEventListener("beforeunload", (event) => draft?.isSaved === false && event.preventDefault());
